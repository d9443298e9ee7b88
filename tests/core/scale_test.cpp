// What a job needs to span processes or outgrow a device.

#include <numeric>
#include <stdexcept>

#include "tare/fm.hpp"

#include "parallel/team.hpp"
#include "runtime/feed.hpp"
#include "support/processes.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using detail::Team;
using detail::team_of;
using kernels::Index;

class Processes : public DeviceTest {};
TARE_ON_EVERY_DEVICE(Processes);

TEST_P(Processes, GatherAndExchangePiecesOfAnyLength) {
  on_processes(3, options(), [](Context& own) {
    const Team team = team_of(own);
    const int me = team.index();
    EXPECT_EQ(team.gather(std::vector<int>(me, me)), (std::vector{1, 2, 2}));
    const std::vector<int> numbers{10 * me, 10 * me + 1, 10 * me + 2};
    const std::span<const int> all(numbers);
    std::vector<Index> lengths;
    EXPECT_EQ(team.exchange<int>({all.first(1), all.subspan(1, 1), all.last(1)}, &lengths),
              (std::vector{me, 10 + me, 20 + me}));
    EXPECT_EQ(lengths, (std::vector<Index>{1, 1, 1}));
    EXPECT_EQ(team.broadcast(all, 1), (std::vector{10, 11, 12}));
    const detail::Share share = team.share(me == 1 ? 0 : 5);
    EXPECT_EQ(share.first, me == 0 ? 0 : 5);
    EXPECT_EQ(share.total, 10);
    EXPECT_EQ(team.merge({"all", me == 2 ? "last" : ""}),
              (std::vector<std::string>{"all", "", "last"}));
  });
}

TEST_P(Processes, SumShortAndLongArrays) {
  for (const int length : {0, 2, 20'001}) {
    on_processes(3, options(), [&](Context& own) {
      std::vector<double> values(length);
      std::iota(values.begin(), values.end(), own.process_index());
      team_of(own).sum_each(values);
      std::vector<double> expected(length);
      for (int i = 0; i < length; ++i) expected[i] = 3.0 * i + 3;
      EXPECT_EQ(values, expected);
    });
  }
}

TEST_P(Processes, CompleteADeviceArray) {
  on_processes(3, options(), [](Context& own) {
    kernels::Queue& queue = detail::queue_of(own);
    const auto values = upload(queue, std::vector<float>(5, own.process_index() + 1.0F));
    team_of(own).complete(queue, values, {0, 2, 2, 5});
    EXPECT_EQ(download(queue, values), (std::vector<float>{1, 1, 3, 3, 3}));
  });
}

TEST_P(Processes, AllStopWithTheErrorOfOneAndCanGoOn) {
  on_processes(3, options(), [](Context& own) {
    const Team team = team_of(own);
    for (int failing_step = 0; failing_step < 3; ++failing_step) {
      const auto steps = [&] {
        for (int step = 0; step < 3; ++step) {
          if (step > 0) team.sum(1);
          if (step == failing_step && team.index() == 1) throw Infeasible("no weights");
        }
      };
      EXPECT_ERROR(Infeasible, "no weights (on process 1)",
                   together(own, [&] { team.together(steps); }));
      EXPECT_EQ(team.sum(team.index()), 3);
    }
    EXPECT_ERROR(Error, "the host's own", together(own, [&] {
                   if (team.leads()) throw std::out_of_range("the host's own");
                 }));
  });
}

TEST_P(Processes, AreRefusedByATrainerThatCannotUseThem) {
  on_processes(2, options(), [](Context& own) {
    EXPECT_ERROR(InvalidInput, "one process only, and this job has 2", fit_fm(own, RatingsView{}));
  });
}

class Feed : public DeviceTest {};
TARE_ON_EVERY_DEVICE(Feed);

TEST_P(Feed, BringsEveryChunkBeforeItIsUsed) {
  constexpr Index kChunk = 100;
  constexpr Index kChunks = 5;
  const kernels::Pinned<float> host(queue(), kChunk * kChunks);
  std::iota(host.begin(), host.end(), 0.0F);
  const kernels::Buffer<float> slots(queue(), 2 * kChunk);
  const kernels::Buffer<float> copied(queue(), kChunk * kChunks);
  feed(
      queue(), kChunks,
      [&](Index chunk, int slot) {
        prefetch(queue(), host.subspan(chunk * kChunk, kChunk),
                 slots.subspan(slot * kChunk, kChunk));
      },
      [&](Index chunk, int slot) {
        copy(queue(), slots.subspan(slot * kChunk, kChunk), copied.subspan(chunk * kChunk, kChunk));
      });
  EXPECT_EQ(download(queue(), copied), std::vector<float>(host.begin(), host.end()));
}

}  // namespace
}  // namespace tare::test
