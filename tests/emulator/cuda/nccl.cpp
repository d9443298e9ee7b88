// NCCL's sends and receives without blocking, between threads that play processes. A group goes on
// the streams only once every rank has ended its own, and stays in progress for good if one never
// does. So work that is queued too early runs before it, and a wait for a failed peer never ends.

#include <algorithm>
#include <cstring>
#include <string_view>

#include <unistd.h>

#include "world.hpp"

namespace tare::emulator {
namespace {

enum NcclResult {
  success = 0,
  cuda_error = 1,
  system_error = 2,
  invalid_argument = 4,
  invalid_usage = 5,
  remote_error = 6,
  in_progress = 7
};

struct NcclId {
  pid_t process;
  int serial;
  char rest[120];
};

struct NcclSettings {
  std::size_t size;
  unsigned magic;
  unsigned version;
  int blocking;
};

struct Message {
  char* data;
  std::size_t bytes;
  int peer;
  bool outgoing;
};

struct Group {
  const void* handle = nullptr;
  std::shared_ptr<Stream> stream;
  std::vector<Message> messages;
  Uses uses;
};

struct Rank {
  int device = -1;  // Until it joins.
  NcclResult error = success;
  int groups = 0;
  Group pending;  // Without a stream if there is none.
};

struct Membership {
  std::shared_ptr<std::vector<Rank>> ranks;
  int index = 0;
  Rank& own() const { return (*ranks)[index]; }
};

int last_serial = 0;
std::map<int, std::weak_ptr<std::vector<Rank>>> cliques;
std::map<const void*, Membership> memberships;
thread_local std::unique_ptr<Group> open_group;
thread_local const char* last_details = "";

NcclResult call_nccl(Call kind, const std::function<NcclResult()>& body) {
  const cudaError_t before = host_thread.last_error;  // NCCL has a runtime of its own.
  NcclResult result = success;
  const cudaError_t status = call(kind, [&] {
    result = body();
    return cudaSuccess;
  });
  host_thread.last_error = before;
  return status == cudaSuccess ? result : cuda_error;
}

NcclResult misuse(const std::string& what) {
  report_misuse(what);
  return invalid_usage;
}

NcclResult state_of(const Membership& member) {
  if (member.own().error != success) return member.own().error;
  if (std::ranges::count(*member.ranks, -1, &Rank::device) > 0) return in_progress;
  if (std::ranges::count(*member.ranks, member.own().device, &Rank::device) > 1) {
    last_details = "Duplicate GPU detected";
    return invalid_usage;
  }
  return member.own().pending.stream ? in_progress : success;
}

// A message is read when its sender's stream gets there, and written when its receiver's does.
bool queue_groups(std::vector<Rank>& ranks) {
  using Mail = std::shared_ptr<std::vector<char>>;
  std::map<std::pair<int, int>, std::deque<std::pair<Mail, Mark>>> posted;
  bool matched = true;
  for (const bool outgoing : {true, false}) {
    for (int index = 0; index < std::ssize(ranks); ++index) {
      const Group& group = ranks[index].pending;
      for (const Message& message : group.messages) {
        if (message.outgoing != outgoing) continue;
        if (outgoing) {
          const auto mail = std::make_shared<std::vector<char>>(message.bytes);
          enqueue(group.stream,
                  {[=] { std::memcpy(mail->data(), message.data, message.bytes); }, group.uses});
          const Mark sent{group.stream, group.stream->done + group.stream->pending.size()};
          posted[{index, message.peer}].emplace_back(mail, sent);
          continue;
        }
        auto& waiting = posted[{message.peer, index}];
        matched = matched && !waiting.empty() && waiting.front().first->size() == message.bytes;
        if (!matched) continue;
        const Mail mail = waiting.front().first;
        enqueue(group.stream, {[=] { std::memcpy(message.data, mail->data(), message.bytes); },
                               group.uses, false, waiting.front().second});
        waiting.pop_front();
        world().bytes_by_nccl += message.bytes;
      }
    }
  }
  for (Rank& rank : ranks) rank.pending = {};
  return matched && std::ranges::all_of(posted, [](auto& pair) { return pair.second.empty(); });
}

NcclResult post(const Message& message, int type, const void* handle, cudaStream_t stream) {
  return call_nccl(Call::context, [&] {
    if (find(handle, Kind::nccl) == nullptr || type != 0) return invalid_argument;
    const Membership& member = memberships.at(handle);
    if (!open_group) return misuse("a send or receive outside a group would deadlock");
    if (state_of(member) != success) return misuse("NCCL was called before it was ready");
    if (message.peer < 0 || message.peer >= std::ssize(*member.ranks)) return invalid_argument;
    open_group->handle = handle;
    open_group->stream = stream_of(stream);
    if (!open_group->stream || open_group->stream->device != member.own().device) {
      return misuse("NCCL was given a stream of another GPU");
    }
    if (!use_device_array(open_group->uses, message.data, message.bytes, member.own().device)) {
      return invalid_argument;
    }
    open_group->messages.push_back(message);
    return success;
  });
}

NcclResult ncclGetVersion(int* version) {
  *version = world().gpus[host_thread.current].nccl;
  return success;
}

NcclResult ncclGetUniqueId(NcclId* id) {
  return call_nccl(Call::context, [&] {
    *id = {getpid(), ++last_serial, {}};
    return success;
  });
}

NcclResult ncclCommInitRankConfig(void** handle, int count, NcclId id, int index,
                                  const NcclSettings* settings) {
  return call_nccl(Call::context, [&] {
    if (settings->magic != 0xcafebeef || settings->size < sizeof *settings) return invalid_argument;
    if (settings->blocking != 0) return misuse("a blocking call cannot be aborted");
    last_details = id.process == getpid() ? "" : "the emulator's NCCL stays within one process";
    if (id.process != getpid()) return system_error;
    auto ranks = cliques[id.serial].lock();
    if (!ranks) cliques[id.serial] = ranks = std::make_shared<std::vector<Rank>>(count);
    if (std::ssize(*ranks) != count || index >= count || (*ranks)[index].device >= 0) {
      return misuse("the ranks of an NCCL communicator do not add up");
    }
    (*ranks)[index].device = host_thread.current;
    *handle = create(Kind::nccl);
    memberships[*handle] = {ranks, index};
    return in_progress;
  });
}

NcclResult ncclCommAbort(const void* handle) {
  return call_nccl(Call::cleanup, [&] {
    if (destroy(handle, Kind::nccl) != cudaSuccess) return invalid_argument;
    memberships.extract(handle).mapped().own().pending = {};
    return success;
  });
}

NcclResult ncclCommGetAsyncError(const void* handle, NcclResult* state) {
  return call_nccl(Call::context, [&] {
    if (find(handle, Kind::nccl) == nullptr) return invalid_argument;
    *state = state_of(memberships.at(handle));
    return success;
  });
}

NcclResult ncclGroupStart() {
  if (open_group) return call_nccl(Call::context, [] { return misuse("a group was left open"); });
  open_group = std::make_unique<Group>();
  return success;
}

NcclResult ncclGroupEnd() {
  const std::unique_ptr<Group> group = std::move(open_group);
  return call_nccl(Call::context, [&] {
    if (!group) return misuse("no group is open");
    if (group->messages.empty()) return success;
    const Membership& member = memberships.at(group->handle);
    if (member.own().groups++ == world().gpus[member.own().device].lost_nccl_group) {
      member.own().error = remote_error;
      return in_progress;
    }
    member.own().pending = *group;
    const auto has_come = [&](const Rank& rank) {
      return !rank.pending.stream ||
             std::ranges::all_of(rank.pending.messages, [&](const Message& message) {
               return (*member.ranks)[message.peer].pending.stream != nullptr;
             });
    };
    if (!std::ranges::all_of(*member.ranks, has_come)) return in_progress;
    return queue_groups(*member.ranks) ? in_progress : misuse("sends and receives do not match");
  });
}

NcclResult ncclSend(char* data, std::size_t count, int type, int peer, const void* handle,
                    cudaStream_t stream) {
  return post({data, count, peer, true}, type, handle, stream);
}

NcclResult ncclRecv(char* data, std::size_t count, int type, int peer, const void* handle,
                    cudaStream_t stream) {
  return post({data, count, peer, false}, type, handle, stream);
}

const char* ncclGetErrorString(NcclResult result) {
  if (result == remote_error) return "remote process exited or there was a network error";
  if (result == invalid_argument || result == invalid_usage) return "invalid usage";
  return result == cuda_error ? "unhandled cuda error" : "unhandled system error";
}

const char* ncclGetLastError(const void* /*handle*/) { return last_details; }

}  // namespace

void* nccl_function(std::string_view symbol) {
#define TARE_SYMBOL(name) \
  if (symbol == #name) return reinterpret_cast<void*>(&(name))
  TARE_SYMBOL(ncclGetVersion);
  TARE_SYMBOL(ncclGetUniqueId);
  TARE_SYMBOL(ncclCommInitRankConfig);
  TARE_SYMBOL(ncclCommAbort);
  TARE_SYMBOL(ncclCommGetAsyncError);
  TARE_SYMBOL(ncclGroupStart);
  TARE_SYMBOL(ncclGroupEnd);
  TARE_SYMBOL(ncclSend);
  TARE_SYMBOL(ncclRecv);
  TARE_SYMBOL(ncclGetErrorString);
  TARE_SYMBOL(ncclGetLastError);
#undef TARE_SYMBOL
  return nullptr;
}

}  // namespace tare::emulator
