// The order of work on streams. Each scenario must come out right, and each synchronisation of the
// shipped runtime must be needed by one of them.

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>

#include "tare/ratings.hpp"

#include "core/device.hpp"
#include "cuda/machine.hpp"
#include "runtime/feed.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace detail;
using emulator::FakeMachine;
using kernels::Pinned;

constexpr Index kIntsInAStage = 1 << 18;

std::vector<int> counting(Index size) {
  std::vector<int> values(size);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

Context gpu_context(ContextOptions options = {}) {
  options.device = Device::cuda;
  options.threads = 1;
  return Context(options);
}

bool pageable_copies(Index size) {
  static const std::vector<int> all = counting(3 * kIntsInAStage + 1);
  const std::vector<int> expected(all.begin(), all.begin() + size);
  std::vector<int> values = expected;
  Context context = gpu_context();
  const Buffer<int> sent = upload(queue_of(context), values);
  std::memset(values.data(), 0, sent.bytes());
  return download(queue_of(context), sent) == expected;
}

bool pinned_copies() {
  Context context = gpu_context();
  Queue& queue = queue_of(context);
  const Pinned<int> host(queue, kIntsInAStage);
  const Buffer<int> sent(queue, kIntsInAStage);
  host[0] = 7;
  upload(queue, host, sent);
  host[0] = 0;
  queue.download(host.data(), sent.data(), sent.bytes());
  return host[0] == 7;
}

// The last of the context goes while a copy still has to read its stage.
bool dropped_context() {
  Context context = gpu_context();
  upload(queue_of(context), counting(3));
  return true;
}

bool freeing_without_pools() {
  Context context = gpu_context({.gpu_index = 1});
  Queue& queue = queue_of(context);
  const Buffer<int> copied = clone(queue, upload(queue, counting(3)));
  return download(queue, copied) == counting(3);
}

bool feeding() {
  constexpr Index kChunks = 4;
  const std::vector<int> values = counting(kChunks);
  Context context = gpu_context();
  Queue& queue = queue_of(context);
  const Buffer<int> slots(queue, 2);
  const Buffer<int> out(queue, kChunks);
  std::vector<int> source = values;
  feed(
      queue, kChunks,
      [&](Index chunk, int slot) { prefetch(queue, {&source[chunk], 1}, slots.subspan(slot, 1)); },
      [&](Index chunk, int slot) { copy(queue, slots.subspan(slot, 1), out.subspan(chunk, 1)); });
  std::ranges::fill(source, 0);
  return download(queue, out) == values;
}

// Both ends of a prefetch are freed once the error has been thrown.
bool interrupted_feeding() {
  Context context = gpu_context();
  Queue& queue = queue_of(context);
  return throws<Cancelled>("stop", [&] {
    const Pinned<int> source(queue, 1);
    const Buffer<int> slots(queue, 2);
    feed(
        queue, 2,
        [&](Index /*chunk*/, int slot) { prefetch(queue, source, slots.subspan(slot, 1)); },
        [](Index /*chunk*/, int /*slot*/) { throw Cancelled("stop"); });
  });
}

bool published_result() {
  Context context = gpu_context();
  const Array<int> result = publish(queue_of(context), upload(queue_of(context), counting(3)));
  return result.to_vector() == counting(3);
}

bool resident_log() {
  const std::vector<std::int32_t> ids{0};
  const std::vector<std::int64_t> times{42};
  const std::vector<float> values{1};
  Context context = gpu_context();
  const ResidentRatings log(context, {.users = ids,
                                      .items = ids,
                                      .values = values,
                                      .times = times,
                                      .user_count = 1,
                                      .item_count = 1});
  return static_cast<const RatingsView&>(log).times.to_vector() == times;
}

// The application writes an array on the context's stream, and passes it without a wait.
bool callers_stream() {
  const std::vector<int> values = counting(3);
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMalloc(&memory, 3 * sizeof(int));
  bool right = false;
  {
    const Context context = gpu_context({.stream = stream});
    cudaMemcpyAsync(memory, values.data(), 3 * sizeof(int), cudaMemcpyDefault, stream);
    right = View<int>(static_cast<int*>(memory), 3, Memory::device).to_vector() == values;
  }
  cudaStreamDestroy(stream);
  cudaFree(memory);
  return right;
}

using Scenario = bool (*)();

const std::map<std::string, Scenario> scenarios{
    {"a small pageable copy", [] { return pageable_copies(3); }},
    {"a large pageable copy", [] { return pageable_copies(3 * kIntsInAStage + 1); }},
    {"pinned copies", pinned_copies},
    {"a dropped context", dropped_context},
    {"freeing without pools", freeing_without_pools},
    {"feeding", feeding},
    {"interrupted feeding", interrupted_feeding},
    {"a published result", published_result},
    {"a resident log", resident_log},
    {"the caller's stream", callers_stream}};

struct Trial {
  bool right = false;
  std::set<std::string> synchronisations;
};

Trial try_scenario(Scenario scenario, const std::string& removed = "") {
  FakeMachine machine({.gpus = {{}, {.pools = false}}});
  machine.remove_synchronisation(removed);
  const bool right = scenario();
  return {right && machine.misuses().empty() && machine.objects() == 0, machine.synchronisations()};
}

// Read from the source, so that a new one needs a scenario too.
std::set<std::string> shipped_synchronisations() {
  std::set<std::string> places;
  for (const auto& file :
       std::filesystem::directory_iterator(source_folder() / "kernels/runtime/cuda")) {
    std::ifstream text(file.path());
    int number = 1;
    for (std::string line; std::getline(text, line); ++number) {
      for (const char* call : {"Synchronize(", "cudaStreamWaitEvent(", "cudaEventRecord("}) {
        if (line.find(call) == std::string::npos) continue;
        places.insert(file.path().filename().string() + ":" + std::to_string(number));
      }
    }
  }
  return places;
}

TEST(StreamOrder, HoldsInEveryScenarioAndNeedsEverySynchronisation) {
  std::set<std::string> needed;
  for (const auto& [name, scenario] : scenarios) {
    const Trial whole = try_scenario(scenario);
    EXPECT_TRUE(whole.right) << name;
    if (scenario == resident_log) continue;  // Its checks would act on garbage.
    for (const std::string& place : whole.synchronisations) {
      if (!needed.contains(place) && !try_scenario(scenario, place).right) needed.insert(place);
    }
  }
  EXPECT_FALSE(needed.empty());
  EXPECT_EQ(needed, shipped_synchronisations());
}

TEST(StreamOrder, NeedsEachCallersWait) {
  std::string wait;
  {
    const FakeMachine machine;
    Context context = gpu_context();
    queue_of(context).wait();
    ASSERT_EQ(machine.synchronisations().size(), 1);
    wait = *machine.synchronisations().begin();
  }
  for (const char* name :
       {"feeding", "interrupted feeding", "a published result", "a resident log"}) {
    EXPECT_FALSE(try_scenario(scenarios.at(name), wait).right) << name;
  }
}

TEST(StreamOrder, LetsSmallUploadsRunAheadOfTheGpu) {
  const FakeMachine machine;
  Context context = gpu_context();
  for (int upload_count = 0; upload_count < 100; ++upload_count) {
    upload(queue_of(context), counting(100));
  }
  EXPECT_TRUE(machine.synchronisations().empty());
}

}  // namespace
}  // namespace tare::test
