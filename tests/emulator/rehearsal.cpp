#include "rehearsal.hpp"

#include <algorithm>

#include "tare/error.hpp"

namespace tare::emulator {
namespace {

Rehearsal* current = nullptr;

}  // namespace

Rehearsal::Rehearsal() { current = this; }
Rehearsal::~Rehearsal() { current = nullptr; }

void Rehearsal::replay() {
  replaying_ = true;
  next_ = 0;
}

bool Rehearsal::skips_kernels() { return current != nullptr && current->replaying_; }

void Rehearsal::pass_download(void* bytes, std::size_t count) {
  if (current == nullptr) return;
  char* const first = static_cast<char*>(bytes);
  auto& downloads = current->downloads_;
  if (!current->replaying_) {
    downloads.emplace_back(first, first + count);
    return;
  }
  if (current->next_ == downloads.size() || downloads[current->next_].size() != count) {
    throw DeviceError("emulator: the call left the path that was recorded");
  }
  std::ranges::copy(downloads[current->next_++], first);
}

}  // namespace tare::emulator
