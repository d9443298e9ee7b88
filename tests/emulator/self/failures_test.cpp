// Fails each call to CUDA in turn. The error must name CUDA's, nothing may leak, and the context
// must work afterwards.

#include <optional>

#include "tare/mf.hpp"

#include "core/device.hpp"
#include "cuda/machine.hpp"
#include "rehearsal.hpp"
#include "runtime/feed.hpp"
#include "runtime/products.hpp"
#include "runtime/sort.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace detail;

using Result = std::vector<float>;
using Workload = Result (*)(Context&);

// The second GPU is used, so any call that is made without selecting it opens a context on the
// first.
const emulator::Machine with_pools{.gpus = {{.foreign = true}, {}}};
const emulator::Machine without_pools{.gpus = {{.foreign = true}, {.pools = false}}};
const ContextOptions second_gpu{.device = Device::cuda, .gpu_index = 1, .threads = 1};

// A failure that loses nothing may be absorbed, as when a release fails or nothing can be pinned.
void expect_result_or_error(const std::function<Result()>& attempt, const Result& expected,
                            cudaError_t injected) {
  try {
    EXPECT_TRUE(attempt() == expected);
  } catch (const OutOfMemory& error) {
    EXPECT_EQ(injected, cudaErrorMemoryAllocation);
    EXPECT_TRUE(contains(error.what(), "the GPU has no room"));
  } catch (const DeviceError& error) {
    EXPECT_TRUE(contains(error.what(), cudaGetErrorString(injected)) ||
                contains(error.what(), "cuBLAS failed: the function failed"))
        << error.what();
  }
}

// Each failure gets a new context, so that the calls that are made on first use fail too.
void survives_every_failure(const emulator::Machine& described, Workload workload,
                            const Result& expected, cudaError_t injected) {
  emulator::FakeMachine machine(described);
  cudaSetDevice(1);  // Selecting it fails in a test of its own, and would double the calls here.
  for (int skipped = 0;; ++skipped) {
    SCOPED_TRACE(skipped);
    const int before = machine.calls();
    machine.fail_after(skipped, injected);
    std::optional<Context> context;
    expect_result_or_error([&] { return workload(context.emplace(second_gpu)); }, expected,
                           injected);
    const auto has_failed = [&] { return machine.calls() - before > skipped; };
    if (context && has_failed()) {
      ASSERT_TRUE(workload(*context) == expected);
    }
    context.reset();
    ASSERT_EQ(machine.objects(), 0);
    ASSERT_EQ(machine.misuses(), std::vector<std::string>{});
    if (!has_failed()) return;
  }
}

Result library_calls(Context& context) {
  Queue& queue = queue_of(context);
  const auto keys = upload(queue, std::vector<std::uint32_t>{2, 1});
  const auto order = upload(queue, std::vector<kernels::Position>{0, 1});
  const auto counts = upload(queue, std::vector<Index>{3, 4});
  const auto factor = upload(queue, std::vector<float>{5});
  Buffer<float> square(queue, 1);
  run(queue, kernels::SortByKey<std::uint32_t>{keys, order, 2});
  run(queue, kernels::ExclusiveScan{counts});
  run(queue, kernels::MatrixProduct<float>{as_matrix(factor, 1), as_matrix(factor, 1),
                                           as_matrix(square, 1)});
  return {static_cast<float>(download_one(queue, order)),
          static_cast<float>(download_one(queue, counts, 1)),
          publish(queue, std::move(square)).to_vector().at(0)};
}

Result streamed_chunks(Context& context) {
  Queue& queue = queue_of(context);
  const kernels::Pinned<float> source(queue, 3);
  std::ranges::copy(Result{1, 2, 3}, source.begin());
  const Buffer<float> slots(queue, 2);
  const auto out = kernels::zeros<float>(queue, 3);
  feed(
      queue, 3,
      [&](Index chunk, int slot) {
        prefetch(queue, source.subspan(chunk, 1), slots.subspan(slot, 1));
      },
      [&](Index chunk, int slot) { copy(queue, slots.subspan(slot, 1), out.subspan(chunk, 1)); });
  return download(queue, out);
}

Result staged_copies(Context& context) {
  constexpr Index kStage = 1 << 18;
  static Result values(2 * kStage + 1);
  Queue& queue = queue_of(context);
  for (const int stage : {0, 1, 2}) values[stage * kStage] = static_cast<float>(stage + 1);
  const Buffer<float> sent = upload(queue, values);
  for (const int stage : {0, 1, 2}) values[stage * kStage] = 0;
  queue.download(values.data(), sent.data(), sent.bytes());
  return {values[0], values[kStage], values[2 * kStage]};
}

TEST(FailingCuda, InLibraryCalls) {
  for (const cudaError_t error : {cudaErrorUnknown, cudaErrorMemoryAllocation}) {
    survives_every_failure(with_pools, library_calls, {1, 3, 25}, error);
    survives_every_failure(without_pools, library_calls, {1, 3, 25}, error);
  }
}

TEST(FailingCuda, InCopies) {
  survives_every_failure(with_pools, staged_copies, {1, 2, 3}, cudaErrorUnknown);
  survives_every_failure(with_pools, streamed_chunks, {1, 2, 3}, cudaErrorUnknown);
  survives_every_failure(with_pools, streamed_chunks, {1, 2, 3}, cudaErrorMemoryAllocation);
}

TEST(FailingCuda, InAFit) {
  const std::vector<std::int32_t> users{0, 0, 1, 2};
  const std::vector<std::int32_t> items{0, 1, 1, 0};
  const Result ratings{1, 2, 3, 4};
  const RatingsView log{
      .users = users, .items = items, .values = ratings, .user_count = 3, .item_count = 2};
  emulator::FakeMachine machine(with_pools);
  cudaSetDevice(1);
  Context context(second_gpu);
  const auto fit = [&] {
    return fit_mf(context, log, {.rank = 2, .iterations = 1})
        .model.item_factors()
        .values.to_vector();
  };
  std::optional<emulator::Rehearsal> rehearsal(std::in_place);
  const int before = machine.calls();
  const Result expected = fit();
  const int calls = machine.calls() - before;
  const std::size_t kept = machine.objects();
  for (int skipped = 0; skipped < calls; ++skipped) {
    SCOPED_TRACE(skipped);
    rehearsal->replay();
    machine.fail_after(skipped);
    expect_result_or_error(fit, expected, cudaErrorUnknown);
    machine.fail_after(-1);
    ASSERT_LE(machine.objects(), kept + 2);  // The second stage, and its event.
    queue_of(context).wait();
  }
  rehearsal.reset();
  EXPECT_EQ(fit(), expected);
  EXPECT_EQ(machine.misuses(), std::vector<std::string>{});
}

TEST(FailingCuda, InSelectingTheGpu) {
  emulator::FakeMachine machine(with_pools);
  Context context(second_gpu);
  const Buffer<int> values(queue_of(context), 1);
  machine.fail_after(0);
  EXPECT_ERROR(DeviceError, "selecting the GPU: unknown error", zero(queue_of(context), values));
  EXPECT_EQ(library_calls(context), (Result{1, 3, 25}));
  EXPECT_EQ(machine.current(), -1);
  EXPECT_EQ(machine.contexts(), std::set{1});
}

}  // namespace
}  // namespace tare::test
