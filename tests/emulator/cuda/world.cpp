// The machine, its contexts and handles, and the failures that tests ask for.

#include "world.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include <cuda.h>

namespace tare::emulator {
namespace {

Machine machine_from_environment() {
  Machine machine;
  if (const char* driver = std::getenv("TARE_EMULATED_DRIVER")) machine.driver = std::stoi(driver);
  if (const char* gpus = std::getenv("TARE_EMULATED_GPUS")) {
    machine.gpus.clear();
    std::istringstream words(gpus);
    for (std::string word; words >> word;) {
      machine.gpus.push_back({.architecture = std::stoi(word), .foreign = word.ends_with('!')});
    }
  }
  if (const char* bytes = std::getenv("TARE_EMULATED_BYTES")) {
    for (Gpu& gpu : machine.gpus) gpu.bytes = std::stoull(bytes);
  }
  return machine;
}

World*& current_world() {
  static auto* standing = new World(machine_from_environment());  // It outlives static contexts.
  return standing;
}

cudaError_t driver_status() {
  // Within a major version, an older driver runs machine code, but cannot compile PTX.
  if (world().machine.driver / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
  return world().gpus.empty() ? cudaErrorNoDevice : cudaSuccess;
}

bool is_gpu(int device) { return device >= 0 && device < std::ssize(world().gpus); }

cudaError_t make_current(int device) {
  if (!is_gpu(device)) return cudaErrorInvalidDevice;
  GpuState& gpu = world().gpus[device];
  if (gpu.busy) return cudaErrorDevicesUnavailable;
  if (gpu.foreign) report_misuse("a context was opened on another process's GPU");
  gpu.has_context = true;
  host_thread.current = device;
  return cudaSuccess;
}

cudaError_t fault_status() {
  return world().gpus[host_thread.current].fault.empty() ? cudaSuccess : cudaErrorLaunchFailure;
}

cudaError_t attempt(Call kind, const std::function<cudaError_t()>& body) {
  cudaError_t status = driver_status();
  if (status != cudaSuccess) return status;
  if (world().calls++ == world().failing_call) status = world().failure;
  if (kind == Call::driver) return status == cudaSuccess ? body() : status;
  if (host_thread.current < 0) {
    if (const cudaError_t opened = make_current(0); opened != cudaSuccess) return opened;
  }
  if (status == cudaSuccess) status = fault_status();
  if (status != cudaSuccess && kind != Call::cleanup) return status;
  const cudaError_t outcome = body();
  return status != cudaSuccess ? status : outcome != cudaSuccess ? outcome : fault_status();
}

}  // namespace

World::World(const Machine& described) : machine(described) {
  for (const Gpu& gpu : machine.gpus) {
    const int device = static_cast<int>(gpus.size());
    gpus.push_back({gpu});
    gpus.back().default_stream = std::make_shared<Stream>(Stream{device});
  }
}

World& world() { return *current_world(); }

cudaError_t call(Call kind, const std::function<cudaError_t()>& body) {
  const std::scoped_lock lock(world_lock);
  const cudaError_t status = attempt(kind, body);
  if (status != cudaSuccess) host_thread.last_error = status;
  return status;
}

void report_misuse(const std::string& what) {
  world().misuses.push_back(what);
  if (world().supervised) return;
  std::fprintf(stderr, "emulator: %s\n", what.c_str());
  std::abort();
}

void* create(Kind kind, Mark mark) {
  auto object = std::make_unique<Object>(Object{kind, host_thread.current, std::move(mark)});
  void* handle = object.get();
  world().objects[handle] = std::move(object);
  return handle;
}

Object* find(const void* handle, Kind kind) {
  const auto found = world().objects.find(handle);
  if (found != world().objects.end() && found->second->kind == kind) return found->second.get();
  report_misuse("a handle was used that is not open");
  return nullptr;
}

cudaError_t destroy(const void* handle, Kind kind) {
  if (find(handle, kind) == nullptr) return cudaErrorInvalidResourceHandle;
  world().objects.erase(handle);
  return cudaSuccess;
}

int code_for(const Gpu& gpu) {
  const std::vector<int>& built = world().machine.built;
  const auto later = std::ranges::upper_bound(built, gpu.architecture);
  if (later == built.begin()) return 0;
  const int latest = *std::prev(later);
  return latest / 10 == gpu.architecture / 10 || later == built.end() ? latest : 0;
}

std::size_t most_shared_bytes(const Gpu& gpu) {
  const int sm = gpu.architecture;
  return std::size_t{1024} * (sm < 80 ? 64 : sm == 80 ? 163 : sm == 90 || sm == 100 ? 227 : 99);
}

FakeMachine::FakeMachine(const Machine& machine)
    : world_(std::make_unique<World>(machine)),
      outer_(std::exchange(current_world(), world_.get())),
      outer_current_(std::exchange(host_thread, {}).current) {
  world_->supervised = true;
}

FakeMachine::~FakeMachine() {
  for (const GpuState& gpu : world_->gpus) finish(gpu.default_stream);
  current_world() = outer_;
  host_thread = {outer_current_};
}

std::set<int> FakeMachine::contexts() const {
  std::set<int> devices;
  for (int device = 0; device < std::ssize(world_->gpus); ++device) {
    if (world_->gpus[device].has_context) devices.insert(device);
  }
  return devices;
}

int FakeMachine::current() const { return host_thread.current; }

std::size_t FakeMachine::objects() const {
  const auto is_held = [](const auto& entry) { return !entry.second->released; };
  return world_->objects.size() + std::ranges::count_if(world_->allocations, is_held);
}

std::size_t FakeMachine::bytes_by_nccl() const { return world_->bytes_by_nccl; }
const std::vector<std::string>& FakeMachine::misuses() const { return world_->misuses; }
int FakeMachine::calls() const { return world_->calls; }

void FakeMachine::fail_after(int skipped, cudaError_t error) {
  world_->failing_call = skipped < 0 ? -1 : world_->calls + skipped;
  world_->failure = error;
}

const std::set<std::string>& FakeMachine::synchronisations() const {
  return world_->synchronisations;
}

void FakeMachine::remove_synchronisation(const std::string& where) {
  world_->removed_synchronisation = where;
}

}  // namespace tare::emulator

using namespace tare::emulator;

cudaError_t cudaGetLastError() { return std::exchange(host_thread.last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  static const std::map<cudaError_t, const char*> texts{
      {cudaErrorInvalidValue, "invalid argument"},
      {cudaErrorMemoryAllocation, "out of memory"},
      {cudaErrorInvalidConfiguration, "invalid configuration argument"},
      {cudaErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable"},
      {cudaErrorInvalidDevice, "invalid device ordinal"},
      {cudaErrorInvalidResourceHandle, "invalid resource handle"},
      {cudaErrorNotSupported, "operation not supported"}};
  for (const GpuState& gpu : world().gpus) {
    if (error == cudaErrorLaunchFailure && !gpu.fault.empty()) return gpu.fault.c_str();
  }
  return texts.contains(error) ? texts.at(error) : "unknown error";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = world().machine.driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return call(Call::driver, [&] {
    *count = static_cast<int>(world().gpus.size());
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call(Call::driver, [&] {
    if (!is_gpu(device)) return cudaErrorInvalidDevice;
    const Gpu& gpu = world().gpus[device];
    // Few multiprocessors, so that small inputs already make grid-stride loops go round.
    *properties = {"GPU emulator, for tests only", gpu.bytes,
                   most_shared_bytes(gpu),         gpu.architecture / 10,
                   gpu.architecture % 10,          2};
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int device) {
  return call(Call::driver, [&] {
    if (!is_gpu(device)) return cudaErrorInvalidDevice;
    *value = world().gpus[device].pools ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call(Call::driver, [&] { return make_current(device); });
}

// A context's handle is the address of its GPU's state.

CUresult cuCtxGetCurrent(CUcontext* context) {
  const int device = host_thread.current;
  *context = device < 0 ? nullptr : reinterpret_cast<CUcontext>(&world().gpus[device]);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const auto* gpu = reinterpret_cast<const GpuState*>(context);
  host_thread.current = gpu == nullptr ? -1 : static_cast<int>(gpu - world().gpus.data());
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (host_thread.current < 0) return CUDA_ERROR_INVALID_CONTEXT;
  *device = host_thread.current;
  return CUDA_SUCCESS;
}
