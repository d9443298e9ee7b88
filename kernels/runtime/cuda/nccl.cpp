// NCCL only moves bytes here. Its own sums follow the machine's topology, and so would their bits.

#include <climits>
#include <string_view>
#include <thread>

#include <fmt/core.h>

#include "tare/error.hpp"

#include "cuda_queue.hpp"
#include "runtime/gpu_link.hpp"
#include "shared_library.hpp"

namespace tare::kernels {
namespace {

// What is used of nccl.h, so that building needs no NCCL. Version 2 keeps all of it stable.
constexpr int kNcclSuccess = 0;
constexpr int kNcclInProgress = 7;
constexpr int kNcclChar = 0;
constexpr int kOldestNccl = 21400;  // The first whose calls need not block.

// Later versions give their defaults to the fields that they added.
struct NcclConfig {
  std::size_t size = sizeof(NcclConfig);
  unsigned magic = 0xcafebeef;
  unsigned version = kOldestNccl;
  int blocking = 0;
  int unset = INT_MIN;
};

struct Nccl {
  SharedLibrary library{"libnccl", 2};
  int version = checked_version();
  int (*make_id)(GpuLink::Id*) = find("ncclGetUniqueId", make_id);
  int (*join)(void**, int, GpuLink::Id, int, NcclConfig*) = find("ncclCommInitRankConfig", join);
  int (*abort)(void*) = find("ncclCommAbort", abort);
  int (*state)(void*, int*) = find("ncclCommGetAsyncError", state);
  int (*start_group)() = find("ncclGroupStart", start_group);
  int (*end_group)() = find("ncclGroupEnd", end_group);
  int (*send)(const void*, std::size_t, int, int, void*, cudaStream_t) = find("ncclSend", send);
  int (*receive)(void*, std::size_t, int, int, void*, cudaStream_t) = find("ncclRecv", receive);
  const char* (*explain)(int) = find("ncclGetErrorString", explain);
  const char* (*details)(void*) = find("ncclGetLastError", details);

  template <class Function>
  Function* find(const char* symbol, Function*& /*member*/) const {
    return library.find<Function>(symbol);
  }

  int checked_version() const {
    int found = 0;
    library.find<int(int*)>("ncclGetVersion")(&found);
    if (found < kOldestNccl) throw DeviceError("libnccl.so.2 is older than version 2.14");
    return found;
  }
};

class NcclLink final : public GpuLink {
 public:
  explicit NcclLink(const CudaQueue& queue) : device_(queue.device()), stream_(queue.stream()) {}

  std::string name() const override {
    const int version = nccl_.version;
    return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  Id make_id() override {
    const DeviceScope scope(device_);
    Id id{};
    check_nccl(nccl_.make_id(&id));
    return id;
  }

  void join(const Id& id, int index, int count) override {
    const DeviceScope scope(device_);
    NcclConfig config;
    void* joined = nullptr;
    const int status = nccl_.join(&joined, count, id, index, &config);
    // Unlike ncclCommDestroy, an abort also ends an exchange that a peer will never answer.
    if (joined != nullptr) communicator_ = own(device_, joined, nccl_.abort);
    check_nccl(status);
  }

  void exchange(std::span<const Communicator::Outgoing> to,
                std::span<const Communicator::Incoming> from) override {
    const DeviceScope scope(device_);
    check_nccl(nccl_.start_group());
    int status = kNcclSuccess;
    const auto post = [&](auto transfer, auto bytes, int peer) {
      if (bytes.empty() || has_failed(status)) return;
      status = transfer(bytes.data(), bytes.size(), kNcclChar, peer, communicator_.get(), stream_);
    };
    for (int peer = 0; peer < std::ssize(to); ++peer) {
      post(nccl_.send, to[peer], peer);
      post(nccl_.receive, from[peer], peer);
    }
    const int ended = nccl_.end_group();  // Also after a failure, or the group would stay open.
    check_nccl(has_failed(status) ? status : ended);
  }

  bool finishes_within(std::chrono::milliseconds time) override {
    const DeviceScope scope(device_);
    const auto end = std::chrono::steady_clock::now() + time;
    while (!has_finished()) {
      if (std::chrono::steady_clock::now() >= end) return false;
      std::this_thread::yield();
    }
    return true;
  }

 private:
  static bool has_failed(int status) { return status != kNcclSuccess && status != kNcclInProgress; }

  void check_nccl(int status) const {
    if (!has_failed(status)) return;
    const std::string_view details = nccl_.details(nullptr);
    throw DeviceError(fmt::format("NCCL failed: {}{}{}", nccl_.explain(status),
                                  details.empty() ? "" : ": ", details));
  }

  // A wait for the stream would never end if a peer has failed.
  bool has_finished() const {
    int state = kNcclSuccess;
    check_nccl(nccl_.state(communicator_.get(), &state));
    check_nccl(state);
    if (state == kNcclInProgress) return false;  // Its kernel is not on the stream yet.
    const cudaError_t status = cudaStreamQuery(stream_);
    if (status != cudaErrorNotReady) check(status, "running queued work");
    return succeeded(status);
  }

  Nccl nccl_;
  int device_;
  cudaStream_t stream_;
  std::shared_ptr<void> communicator_;
};

}  // namespace

GpuLinkSlot& link_slot_of(Queue& queue) { return CudaQueue::of(queue).link_slot(); }

std::unique_ptr<GpuLink> load_nccl(Queue& queue) {
  const CudaQueue& cuda = CudaQueue::of(queue);
  // Calls that do not block are queued by a thread of NCCL's, whose own stream that would be.
  if (cuda.stream() == cudaStreamPerThread) throw DeviceError("the stream is cudaStreamPerThread");
  const DeviceScope scope(cuda.device());
  return std::make_unique<NcclLink>(cuda);
}

}  // namespace tare::kernels
