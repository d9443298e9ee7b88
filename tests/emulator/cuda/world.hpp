#pragma once

// The state of the test double, which its parts share.

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "machine.hpp"

namespace tare::emulator {

/// Device or pinned memory. ASan refuses device memory to all but the work that is running on it.
struct Allocation {
  char* data = nullptr;
  std::size_t bytes = 0;
  int device = 0;
  bool pinned = false;
  bool pooled = false;
  bool released = false;  ///< By a call. In a pool, it stays usable until the stream gets there.
  bool usable = false;
  const void* pool = nullptr;
};

using Uses = std::vector<std::shared_ptr<Allocation>>;

struct Stream;

/// The point in a stream after its first `count` pieces of work.
struct Mark {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;
};

struct Work {
  std::function<void()> action;
  Uses uses;               ///< The memory that the action touches; null for pageable memory.
  bool is_kernel = false;  ///< It may touch all of its GPU's memory.
  Mark after;
};

struct Stream {
  int device = 0;
  std::deque<Work> pending;
  std::uint64_t done = 0;
  std::size_t bytes_to_free = 0;
  bool queried = false;
};

struct GpuState : Gpu {
  bool has_context = false;
  std::size_t used_bytes = 0;
  std::string fault;  ///< Why a kernel stopped. As in CUDA, the context is then lost for good.
  std::shared_ptr<Stream> default_stream;
  std::map<const void*, int> shared_limits;  ///< Of the kernels that opted in.
};

enum class Kind { stream, event, pool, blas, nccl };

/// What a handle points to.
struct Object {
  Kind kind;
  int device = 0;
  Mark mark;  ///< A stream itself, an event's last record, or the stream of a cuBLAS handle.
  std::size_t used_bytes = 0;      ///< Of a pool.
  std::size_t reserved_bytes = 0;  ///< A pool keeps what is freed, until another needs it.
};

struct World {
  explicit World(const Machine& described);

  Machine machine;
  std::vector<GpuState> gpus;
  std::map<const void*, std::shared_ptr<Allocation>> allocations;
  std::map<const void*, std::unique_ptr<Object>> objects;
  int open_device = -1;  ///< The GPU whose memory kernels have opened.

  std::size_t bytes_by_nccl = 0;

  bool supervised = false;
  std::vector<std::string> misuses;
  int calls = 0;
  int failing_call = -1;
  cudaError_t failure = cudaSuccess;
  std::set<std::string> synchronisations;
  std::string removed_synchronisation;
};

struct HostThread {
  int current = -1;  ///< The GPU of its context.
  cudaError_t last_error = cudaSuccess;
};

inline thread_local HostThread host_thread;
/// Held throughout each call, and so while work runs.
inline std::mutex world_lock;
World& world();

/// `driver` needs no context. The others open GPU 0 on a thread that has none, as CUDA does.
/// `cleanup` is a wait or a release, which does its work even if it then reports a failure.
enum class Call { driver, context, cleanup };

/// Runs the body of a call, unless the call is to fail.
cudaError_t call(Call kind, const std::function<cudaError_t()>& body);
void report_misuse(const std::string& what);

/// A handle for the current GPU.
void* create(Kind kind, Mark mark = {});
/// Null unless `handle` is a live one of this kind.
Object* find(const void* handle, Kind kind);
cudaError_t destroy(const void* handle, Kind kind);

/// The current GPU's default stream for a null handle, and null for a bad one.
std::shared_ptr<Stream> stream_of(cudaStream_t handle);
void enqueue(const std::shared_ptr<Stream>& stream, Work work);
void finish(const std::shared_ptr<Stream>& stream);

/// The allocation that holds `address`, or null.
std::shared_ptr<Allocation> allocation_at(const void* address);
/// Adds the array to `uses`. Reports a misuse and returns false unless it is all on `device`.
bool use_device_array(Uses& uses, const void* data, std::size_t bytes, int device);
/// Lets the host touch one GPU's memory, and no other's. -1 closes all.
void open_memory_of(int device);
/// Does the same for single allocations, besides that GPU's.
void set_open(const Uses& uses, bool open);

/// Null if NCCL has none of that name.
void* nccl_function(std::string_view symbol);

/// The architecture of the code that a GPU would run, or 0.
int code_for(const Gpu& gpu);
std::size_t most_shared_bytes(const Gpu& gpu);

}  // namespace tare::emulator
