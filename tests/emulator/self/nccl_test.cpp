// NCCL between the emulator's GPUs, with threads for processes.

#include <cmath>

#include "tare/mf.hpp"
#include "tare/traffic.hpp"

#include "cuda/machine.hpp"
#include "parallel/device_arrays.hpp"
#include "runtime/gpu_link.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace detail;
using emulator::FakeMachine;

constexpr int kProcesses = 3;
constexpr Index kTermCount = 301;
const emulator::Machine three_gpus{.gpus = {{}, {}, {}}};
const ContextOptions on_gpus{.device = Device::cuda};

// Of such different sizes that the order of a sum shows in its bits.
std::vector<float> terms_of(int process) {
  std::vector<float> terms(kTermCount);
  for (Index i = 0; i < kTermCount; ++i) {
    terms[i] = static_cast<float>(std::sin(i + process) * std::pow(30, (i + process) % 3));
  }
  return terms;
}

// The upload is still queued when the sum starts.
void expect_ordered_sum(Context& context) {
  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  const std::vector<float> sums = team.together([&] {
    const Buffer<float> values = upload(queue, terms_of(team.index()));
    sum_everywhere(team, queue, values);
    return download(queue, values);
  });
  std::vector<float> expected = terms_of(0);
  for (int p = 1; p < team.count(); ++p) {
    std::ranges::transform(expected, terms_of(p), expected.begin(), std::plus());
  }
  EXPECT_EQ(sums, expected);
}

void expect_tidy(const FakeMachine& machine) {
  EXPECT_EQ(machine.misuses(), std::vector<std::string>{});
  EXPECT_EQ(machine.objects(), 0);
}

TEST(Nccl, SumsInOrderFromGpuToGpu) {
  for (const std::size_t limit : {0, 1500}) {  // The limit leaves room for a third of a part.
    const FakeMachine machine(three_gpus);
    on_processes(kProcesses, {.device = Device::cuda, .memory_limit = limit}, [](Context& context) {
      expect_ordered_sum(context);
      EXPECT_EQ(gpu_transport(context), "NCCL 2.28.9");
    });
    // Each pair first tries a byte each way.
    EXPECT_EQ(machine.bytes_by_nccl(), (kProcesses - 1) * (2 * 4 * kTermCount + kProcesses));
    expect_tidy(machine);
  }
}

TEST(Nccl, TakesTheLeastOfFewerValuesThanProcesses) {
  const FakeMachine machine(three_gpus);
  on_processes(kProcesses, on_gpus, [](Context& context) {
    Queue& queue = queue_of(context);
    const int index = context.process_index();
    const auto values = upload(queue, std::vector<std::int32_t>{5 - index, 7 + index});
    join_everywhere(team_of(context), queue, values, kernels::Join::least);
    EXPECT_EQ(download(queue, values), (std::vector<std::int32_t>{3, 7}));
  });
  expect_tidy(machine);
}

TEST(Nccl, IsGivenUpByAllIfOneCannotUseIt) {
  const auto falls_back = [](const emulator::Gpu& last, const ContextOptions& last_options,
                             const char* reason) {
    const FakeMachine machine({.gpus = {{}, {}, last}});
    on_processes(kProcesses, {.device = Device::cpu}, [&](Context& processes) {
      const int index = processes.process_index();
      ContextOptions own = index == 2 ? last_options : ContextOptions{Device::cuda, index};
      own.threads = 1;
      own.communicator = processes.communicator();
      Context context(own);
      expect_ordered_sum(context);
      expect_ordered_sum(context);
      if (context.device() == Device::cpu) return;
      EXPECT_TRUE(contains(gpu_transport(context), reason)) << gpu_transport(context);
    });
    EXPECT_EQ(machine.bytes_by_nccl(), 0) << reason;
    expect_tidy(machine);
  };
  falls_back({.nccl = 0}, {Device::cuda, 2}, "libnccl.so.2 was not found");
  falls_back({.nccl = 21304}, {Device::cuda, 2}, "older than version 2.14 (on process 2)");
  falls_back({.lost_nccl_group = 0}, {Device::cuda, 2}, "network error");
  falls_back({}, {Device::cuda, 0}, "Duplicate GPU");
  falls_back({}, {Device::cpu}, "a process computes on the CPU");
}

TEST(Nccl, StopsAllWhenItFailsOnOneAndThenStartsAgain) {
  const FakeMachine machine({.gpus = {{}, {.lost_nccl_group = 3}, {}}});
  on_processes(kProcesses, on_gpus, [](Context& context) {
    expect_ordered_sum(context);
    EXPECT_ERROR(DeviceError, "network error (on process 1)", expect_ordered_sum(context));
    expect_ordered_sum(context);
    EXPECT_EQ(gpu_transport(context), "NCCL 2.28.9");
  });
  expect_tidy(machine);
}

TEST(Nccl, NeverWaitsForAProcessThatHasFailedOrDisagrees) {
  const FakeMachine machine(three_gpus);
  on_processes(kProcesses, on_gpus, [](Context& context) {
    const auto sum = [&](Index size) {
      together(context, [&] {
        if (size < 0) throw IoError("a bad disk");
        Queue& queue = queue_of(context);
        sum_everywhere(team_of(context), queue, kernels::zeros<double>(queue, size));
      });
    };
    const bool odd = context.process_index() == 1;
    sum(6);
    EXPECT_ERROR(IoError, "a bad disk", sum(odd ? -1 : 6));
    EXPECT_ERROR(InvalidInput, "disagree on an array's length", sum(odd ? 7 : 6));
    expect_ordered_sum(context);
  });
  expect_tidy(machine);
}

TEST(Nccl, GivesTheModelThatTheHostPathGives) {
  const std::vector<std::int32_t> users{0, 0, 1, 2, 3, 3};
  const std::vector<std::int32_t> items{0, 1, 1, 2, 0, 2};
  const std::vector<float> ratings{1, 2, 3, 4, 5, 2};
  const auto fit_with = [&](int nccl) {
    const FakeMachine machine({.gpus = {{.nccl = nccl}, {.nccl = nccl}}});
    std::vector<std::vector<float>> factors(2);
    on_processes(2, on_gpus, [&](Context& context) {
      const auto mine = [&](const auto& all) { return share_of(context, all, {0, 3, 6}); };
      const auto own = std::tuple(mine(users), mine(items), mine(ratings));
      const RatingsView log{.users = get<0>(own),
                            .items = get<1>(own),
                            .values = get<2>(own),
                            .user_count = 4,
                            .item_count = 3};
      factors[context.process_index()] = fit_mf(context, log, {.rank = 2, .iterations = 1})
                                             .model.item_factors()
                                             .values.to_vector();
    });
    EXPECT_EQ(factors[0], factors[1]);
    EXPECT_EQ(machine.bytes_by_nccl() > 2, nccl != 0);
    expect_tidy(machine);
    return factors[0];
  };
  EXPECT_EQ(fit_with(22809), fit_with(0));
}

TEST(NcclDouble, CatchesMisuse) {
  const auto misuse_of = [](bool from_host, std::size_t bytes_expected) {
    const FakeMachine machine({.gpus = {{}, {}}});
    on_processes(2, on_gpus, [&](Context& context) {
      const Team team = team_of(context);
      Queue& queue = queue_of(context);
      const auto link = kernels::load_nccl(queue);
      link->join(team.gather_each(link->make_id()).front(), team.index(), 2);
      team.any(false);
      const auto bytes = kernels::zeros<std::byte>(queue, 8);
      std::byte host[8];
      std::vector<Communicator::Outgoing> to(2);
      std::vector<Communicator::Incoming> from(2);
      if (team.leads()) to[1] = {from_host ? host : bytes.data(), 8};
      if (!team.leads()) from[0] = {bytes.data(), bytes_expected};
      EXPECT_TRUE(
          team.any(throws<DeviceError>("invalid usage", [&] { link->exchange(to, from); })));
    });
    return machine.misuses().at(0);
  };
  EXPECT_TRUE(contains(misuse_of(true, 8), "not wholly in the memory of the GPU"));
  EXPECT_TRUE(contains(misuse_of(false, 4), "do not match"));
}

}  // namespace
}  // namespace tare::test
