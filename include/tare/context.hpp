#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tare/allocator.hpp"
#include "tare/communicator.hpp"
#include "tare/export.hpp"
#include "tare/fields.hpp"

namespace TARE_API tare {

namespace detail {
struct ContextAccess;
}  // namespace detail

/// The library's version, as "major.minor.patch".
std::string_view version();

/// Where a context computes. `automatic` is CUDA if it is usable, and otherwise the CPU.
enum class Device { automatic, cpu, cuda };

inline Names<Device> names_of(Device /*tag*/) {
  return {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"cuda", Device::cuda}};
}

/// One step of a long call.
struct Progress {
  std::string_view task;   ///< What is running, such as "matching" or "training".
  std::int64_t done = 0;   ///< Steps finished.
  std::int64_t total = 0;  ///< Steps in all; 0 if the call runs until it converges.
};

/// Called between steps, on the calling thread. Return false to make the call throw `Cancelled`.
using Monitor = std::function<bool(const Progress&)>;

/// Where a `Context` computes, and what it may use there.
struct ContextOptions {
  Device device = Device::automatic;
  int gpu_index = 0;
  int threads = 0;
  /// Matching and ALS stream rows that do not fit this limit or the GPU (see docs/scale.md).
  std::size_t memory_limit = 0;
  /// A `cudaStream_t` to queue all work on, in place of a stream of the context's own. It must
  /// outlive the context and every `Array` that the context returned.
  std::optional<CUstream_st*> stream;
  bool portable_kernels = false;
  /// Supplies the device's memory in place of the context's own pool. `device` must then not be
  /// `automatic`.
  std::shared_ptr<Allocator> allocator;
  /// The other processes of the job; by default there are none.
  std::shared_ptr<Communicator> communicator;
};

inline Fields fields(ContextOptions& options) {
  return {Field("device", &options.device, "Where to compute; auto is CUDA if it is usable"),
          Field("gpu_index", &options.gpu_index, "Which GPU, as CUDA numbers them").at_least(0),
          Field("threads", &options.threads, "Host threads; 0 uses every core").between(0, 4096),
          Field("memory_limit", &options.memory_limit,
                "The most bytes to hold on the device at once; 0 sets no limit"),
          Field("portable_kernels", &options.portable_kernels,
                "Use only the kernels that run everywhere: no tensor cores, AVX2 or AVX-512")};
}

/// A device with its stream, memory pool and library handles. A context serves one thread at a
/// time; different contexts may work at once.
class Context {
 public:
  /// Throws `DeviceError` if `Device::cuda` is asked for and unusable, and `InvalidInput` for an
  /// option out of range.
  explicit Context(const ContextOptions& options = {});
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// `Device::cpu` or `Device::cuda`.
  Device device() const;
  /// "cpu" or "cuda:N".
  std::string device_name() const;
  /// The device in words, and why it is the CPU if `automatic` found no usable GPU.
  std::string describe() const;
  /// The host threads that it works with.
  int threads() const;
  /// As given in the options: null for a process on its own.
  const std::shared_ptr<Communicator>& communicator() const;
  /// This process's number, from 0, and how many the job has.
  int process_index() const;
  int process_count() const;
  /// As given in the options: 0 for no limit.
  std::size_t memory_limit() const;
  /// The most bytes that the context has held on its device at once.
  std::size_t peak_memory() const;

  /// Replaces the progress callback; an empty one removes it.
  void set_monitor(Monitor monitor);

 private:
  friend struct detail::ContextAccess;
  struct State;
  std::unique_ptr<State> state_;
};

/// One entry of `list_devices`.
struct DeviceInfo {
  std::string name;         ///< "cpu", "cuda:N", or "cuda" when there is no GPU to number.
  bool usable = false;      ///< Whether a context can be opened on it.
  std::string description;  ///< The hardware, or why it is unusable.
};

/// The CPU, then each GPU. Without one, the second entry says why CUDA is unusable.
std::vector<DeviceInfo> list_devices();

}  // namespace tare
