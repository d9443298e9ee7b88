#include "tare/context.hpp"

#include <cstring>
#include <utility>

#include "tare/devices.hpp"

#include "core/checks.hpp"
#include "core/device.hpp"
#include "runtime/gpus.hpp"

namespace tare {
namespace {

constexpr const char* kBuiltWithoutCuda = "this build of Tare has no CUDA support";

std::shared_ptr<kernels::Queue> open_gpu(const ContextOptions& options) {
  if constexpr (kernels::kHasGpu) return kernels::open_gpu_queue(options);
  throw kernels::NoGpu(kBuiltWithoutCuda);
}

std::vector<DeviceInfo> gpus() {
  if constexpr (kernels::kHasGpu) return kernels::list_gpus();
  throw DeviceError(kBuiltWithoutCuda);
}

}  // namespace

struct Context::State {
  std::shared_ptr<kernels::Queue> queue;
  std::shared_ptr<Communicator> communicator;
  int gpu_index = 0;
  std::string why_not_cuda;
  std::vector<std::string> warnings;
  Monitor monitor;
};

std::string_view version() { return TARE_VERSION; }

Context::Context(const ContextOptions& options) : state_(std::make_unique<State>()) {
  check_fields(options);
  detail::require(!options.allocator || options.device != Device::automatic,
                  "an allocator serves one kind of memory, so the device must be cpu or cuda");
  state_->communicator = options.communicator;
  state_->gpu_index = options.gpu_index;
  try {
    if (options.device != Device::cpu) state_->queue = open_gpu(options);
  } catch (const DeviceError& error) {
    state_->why_not_cuda = fmt::format("CUDA is unusable: {}", error.what());
    if (options.device == Device::cuda) throw DeviceError(state_->why_not_cuda);
    if (dynamic_cast<const kernels::NoGpu*>(&error) == nullptr) {
      state_->warnings.push_back(
          fmt::format("computing on the CPU, since the GPU is unusable: {}", error.what()));
    }
  }
  if (!state_->queue) state_->queue = kernels::open_cpu_queue(options);
}

Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

Device Context::device() const { return state_->queue->on_gpu() ? Device::cuda : Device::cpu; }

std::string Context::device_name() const {
  return device() == Device::cuda ? fmt::format("cuda:{}", state_->gpu_index) : "cpu";
}

std::string Context::describe() const {
  std::string hardware = state_->queue->describe();
  if (state_->why_not_cuda.empty()) return hardware;
  return fmt::format("{} ({})", hardware, state_->why_not_cuda);
}

int Context::threads() const { return state_->queue->threads(); }
const std::shared_ptr<Communicator>& Context::communicator() const { return state_->communicator; }
int Context::process_index() const { return communicator() ? communicator()->index() : 0; }
int Context::process_count() const { return communicator() ? communicator()->count() : 1; }
std::size_t Context::memory_limit() const { return state_->queue->limit_bytes(); }
std::size_t Context::peak_memory() const { return state_->queue->peak_bytes(); }
void Context::set_monitor(Monitor monitor) { state_->monitor = std::move(monitor); }

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices{{"cpu", true, kernels::open_cpu_queue({})->describe()}};
  try {
    for (DeviceInfo& gpu : gpus()) devices.push_back(std::move(gpu));
  } catch (const DeviceError& error) {
    devices.push_back({"cuda", false, error.what()});
  }
  return devices;
}

int gpu_count() {
  try {
    if constexpr (kernels::kHasGpu) return kernels::count_gpus();
    return 0;
  } catch (const DeviceError&) {
    return 0;  // Opening a context says why.
  }
}

namespace detail {

struct ContextAccess {
  static const auto& warnings(const Context& context) { return context.state_->warnings; }
  static Queue& queue(Context& context) { return *context.state_->queue; }
  static const Monitor& monitor(Context& context) { return context.state_->monitor; }
};

Queue& queue_of(Context& context) { return ContextAccess::queue(context); }

const Monitor& monitor_of(Context& context) { return ContextAccess::monitor(context); }

void report(Context& context, const Progress& progress) {
  const Monitor& monitor = monitor_of(context);
  if (monitor && !monitor(progress))
    throw Cancelled(fmt::format("{} was cancelled", progress.task));
}

void copy_to_host(void* to, const void* from, std::size_t bytes, Memory memory) {
  if (bytes == 0) return;
  if (memory == Memory::host) {
    std::memcpy(to, from, bytes);
  } else if constexpr (kernels::kHasGpu) {
    kernels::read_gpu_memory(to, from, bytes);
  } else {
    throw DeviceError(fmt::format("an array is in GPU memory, but {}", kBuiltWithoutCuda));
  }
}

}  // namespace detail

std::vector<std::string> device_warnings(const Context& context) {
  return detail::ContextAccess::warnings(context);
}

}  // namespace tare
