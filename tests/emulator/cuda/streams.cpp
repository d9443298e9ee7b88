// Streams and events. Work runs only when the host waits for it, so whatever CUDA does not order is
// in the wrong order here.

#include <algorithm>
#include <filesystem>

#include "tare/error.hpp"

#include "world.hpp"

namespace tare::emulator {
namespace {

// A real queue is also of limited depth. Past it, the host blocks.
constexpr std::size_t kMostPending = 1024;
constexpr std::size_t kMostBytesToFree = 64 << 20;

Mark end_of(const std::shared_ptr<Stream>& stream) {
  return {stream, stream->done + stream->pending.size()};
}

bool is_reached(const Mark& mark) { return !mark.stream || mark.stream->done >= mark.count; }

void perform(const Work& work, int device) {
  GpuState& gpu = world().gpus[device];
  if (!work.action || (work.is_kernel && !gpu.fault.empty())) return;
  if (std::ranges::any_of(work.uses, [](const auto& used) { return used && !used->usable; })) {
    return report_misuse("queued work used memory before its allocation or after its release");
  }
  if (work.is_kernel) open_memory_of(device);
  set_open(work.uses, true);
  try {
    work.action();
  } catch (const DeviceError& error) {
    gpu.fault = error.what();
  }
  set_open(work.uses, false);
}

// The streams that it waits for go first, and as far as they may: they overtake all of this stream
// that they do not wait for in turn.
void run_until(const Mark& mark) {
  if (is_reached(mark)) return;
  Stream& stream = *mark.stream;
  for (std::uint64_t at = mark.count; at > stream.done; --at) {
    const Mark& after = stream.pending[at - 1 - stream.done].after;
    if (!is_reached(after)) run_until(Mark(after));
  }
  while (!is_reached(mark)) {
    perform(stream.pending.front(), stream.device);
    stream.pending.pop_front();
    ++stream.done;
  }
}

void wait_for(const Mark& mark) {
  run_until(mark);
  open_memory_of(-1);
}

bool is_removed(const Site& site) {
  if (!world().supervised) return false;
  const std::string place =
      std::filesystem::path(site.file).filename().string() + ":" + std::to_string(site.line);
  world().synchronisations.insert(place);
  return place == world().removed_synchronisation;
}

}  // namespace

std::shared_ptr<Stream> stream_of(cudaStream_t handle) {
  if (handle == nullptr) return world().gpus[host_thread.current].default_stream;
  const Object* object = find(handle, Kind::stream);
  return object == nullptr ? nullptr : object->mark.stream;
}

void enqueue(const std::shared_ptr<Stream>& stream, Work work) {
  if (stream->pending.size() >= kMostPending || stream->bytes_to_free > kMostBytesToFree) {
    finish(stream);
  }
  stream->pending.push_back(std::move(work));
}

void finish(const std::shared_ptr<Stream>& stream) { wait_for(end_of(stream)); }

}  // namespace tare::emulator

using namespace tare::emulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call(Call::context, [&] {
    // The double does not order other streams with the default one.
    if (flags != cudaStreamNonBlocking) return cudaErrorNotSupported;
    const Mark start{std::make_shared<Stream>(Stream{host_thread.current})};
    *stream = static_cast<cudaStream_t>(create(Kind::stream, start));
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(Call::cleanup, [&] {
    if (const Object* object = find(stream, Kind::stream)) finish(object->mark.stream);
    return destroy(stream, Kind::stream);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(Call::context, [&] {
    *status = cudaStreamCaptureStatusNone;
    return stream_of(stream) ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

// Pending work is not done at the first asking, and is at the second.
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call(Call::context, [&] {
    const auto asked = stream_of(stream);
    if (!asked) return cudaErrorInvalidResourceHandle;
    asked->queried = !asked->queried && !asked->pending.empty();
    if (asked->queried) return cudaErrorNotReady;
    finish(asked);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream, Site site) {
  return call(Call::cleanup, [&] {
    const auto awaited = stream_of(stream);
    if (!awaited) return cudaErrorInvalidResourceHandle;
    if (!is_removed(site)) finish(awaited);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, Site site) {
  return call(Call::context, [&] {
    const auto waiting = stream_of(stream);
    const Object* awaited = find(event, Kind::event);
    if (!waiting || awaited == nullptr) return cudaErrorInvalidResourceHandle;
    if (!is_removed(site)) enqueue(waiting, {.after = awaited->mark});
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(Call::context, [&] {
    *event = static_cast<cudaEvent_t>(create(Kind::event));
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(Call::cleanup, [&] { return destroy(event, Kind::event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream, Site site) {
  return call(Call::context, [&] {
    const auto marked = stream_of(stream);
    Object* record = find(event, Kind::event);
    if (!marked || record == nullptr || record->device != marked->device) {
      return cudaErrorInvalidResourceHandle;
    }
    if (!is_removed(site)) record->mark = end_of(marked);
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event, Site site) {
  return call(Call::cleanup, [&] {
    const Object* awaited = find(event, Kind::event);
    if (awaited == nullptr) return cudaErrorInvalidResourceHandle;
    if (!is_removed(site)) wait_for(awaited->mark);
    return cudaSuccess;
  });
}
