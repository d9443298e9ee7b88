#include "fiber.hpp"

#include <new>

#include <sys/mman.h>

#include "sanitizer.hpp"

#ifndef __x86_64__
#error "The emulator switches stacks with x86-64 instructions"
#endif

// Saves the registers that the System V ABI keeps across a call, and swaps the stack pointer.
extern "C" void tare_switch_stack(void** save, void* resume);
asm(R"(
  .pushsection .text
  .globl tare_switch_stack
tare_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace tare::emulator {
namespace {

constexpr std::size_t kStackBytes = 128 << 10;
constexpr std::size_t kGuardBytes = 4096;
constexpr int kSavedRegisters = 6;

Fiber* leaving = nullptr;
Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(void (*entry)()) : entry_(entry), stack_bytes_(kStackBytes) {
  void* mapping = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping, kGuardBytes, PROT_NONE);
  char* bottom = static_cast<char*>(mapping) + kGuardBytes;
  stack_ = bottom;
  // The first switch pops the registers and returns into start(), aligned as after a call.
  void** return_address = reinterpret_cast<void**>(bottom + kStackBytes) - 2;
  *return_address = reinterpret_cast<void*>(&start);
  stack_pointer_ = static_cast<void*>(return_address - kSavedRegisters);
}

Fiber::~Fiber() {
  if (entry_ == nullptr) return;
  set_addressable(stack_, kStackBytes, true);
  munmap(const_cast<char*>(static_cast<const char*>(stack_)) - kGuardBytes,
         kGuardBytes + kStackBytes);
}

void Fiber::switch_to(Fiber& next) {
  leaving = this;
  entering = &next;
  if (under_asan())
    __sanitizer_start_switch_fiber(&sanitizer_frames_, next.stack_, next.stack_bytes_);
  tare_switch_stack(&stack_pointer_, next.stack_pointer_);
  arrive();
}

void Fiber::arrive() {
  if (!under_asan()) return;
  __sanitizer_finish_switch_fiber(sanitizer_frames_, &leaving->stack_, &leaving->stack_bytes_);
}

void Fiber::start() {
  entering->arrive();
  entering->entry_();
}

}  // namespace tare::emulator
