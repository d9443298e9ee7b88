// Models that earlier builds saved must load and score the same, and damaged ones be refused.

#include "fixtures/fixtures.hpp"

#include <span>

#include "core/model_file.hpp"
#include "core/model_kinds.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

namespace fs = std::filesystem;

ModelUses uses_of_bytes(const std::string& bytes) {
  return uses_of_model(std::as_bytes(std::span(bytes)));
}

// The first fixture of each kind.
std::map<std::string, fs::path> fixtures_by_kind() {
  std::map<std::string, fs::path> kinds;
  for (const fs::path& path : fixture_paths()) {
    if (path.extension() == ".tare") kinds.emplace(model_kind(path), path);
  }
  return kinds;
}

class Fixtures : public DeviceTest {
 protected:
  void expect_scores(const ModelUses& uses, const RecordedScores& recorded) {
    EXPECT_FALSE(recorded.empty());
    for (const auto& [name, scores] : recorded) {
      EXPECT_TRUE(all_near(uses.at(name)(context()), scores, 1e-4, 1e-4)) << name;
    }
  }
};
TARE_ON_EVERY_DEVICE(Fixtures);

TEST_P(Fixtures, ScoreAsWhenTheyWereSaved) {
  const fs::path checkpoint = fixtures_by_kind().at("checkpoint");
  for (const fs::path& path : fixture_paths()) {
    if (path == checkpoint) continue;
    SCOPED_TRACE(path.filename());
    expect_scores(uses_of_fixture(path), recorded_scores(path));
    if (path.extension() != ".tare") continue;
    const ModelUses from_memory = uses_of_bytes(content_of(path));  // The bytes end here.
    expect_scores(from_memory, recorded_scores(path));
  }
}

// A checkpoint is tied to the bits that its run started from, which another build may round
// differently. So it may be refused, but never misread.
TEST_P(Fixtures, AnOldCheckpointResumesOrIsRefusedByName) {
  const fs::path path = fixtures_by_kind().at("checkpoint");
  try {
    expect_scores(uses_of_fixture(path), recorded_scores(path));
  } catch (const InvalidInput& error) {
    EXPECT_TRUE(contains(error.what(), path.filename().string() + " is from a run with"));
  }
}

TEST(FixtureFiles, CoverEveryKind) {
  const auto kinds = fixtures_by_kind();
  for (const std::string_view kind : detail::kModelKinds) {
    EXPECT_TRUE(kinds.contains(std::string(kind))) << kind << " needs a recipe in add_fixtures.cpp";
  }
}

// The model's own loader gets the bytes; only training reads a checkpoint, and only from a file.
void load_as(const std::string& kind, const ModelSource& source) {
  if (kind != "checkpoint") {
    uses_of_model(source);
  } else if (source.bytes()) {
    const detail::ModelReader reader(source);
  } else {
    Context context({.device = Device::cpu, .threads = 1});
    fit_with_checkpoint(context, source.path());
  }
}

TEST(FixtureFiles, AreRefusedByNameIfAnyByteIsFlippedOrCut) {
  constexpr std::size_t kBytesForEachFile = 97;  // Files are slow, so most tries are in memory.
  const TemporaryFolder folder;
  for (const auto& [kind, path] : fixtures_by_kind()) {
    const std::string good = content_of(path);
    for (std::size_t at = 0; at < good.size(); ++at) {
      std::string flipped = good;
      flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
      for (const std::string& bad : {flipped, good.substr(0, at)}) {
        EXPECT_ERROR(InvalidInput, "the model in memory",
                     load_as(kind, std::as_bytes(std::span(bad))))
            << kind << ", at byte " << at;
        if (at % kBytesForEachFile != 0) continue;
        EXPECT_ERROR(InvalidInput, "bad.tare", load_as(kind, folder.write("bad.tare", bad)));
      }
    }
  }
}

TEST(FixtureFiles, AMachineWiderThanAnyTrainerSavesAsAFactorModel) {
  Context context({.device = Device::cpu});
  const FactorModel wide =
      fit_fm(context, tiny().log, {.rank = 1500, .iterations = 4, .burn_in = 1})
          .model.as_factor_model(context);
  ASSERT_EQ(wide.rank(), 4500);
  const TemporaryFolder folder;
  wide.save(folder / "wide.tare");
  EXPECT_EQ(FactorModel::load(folder / "wide.tare").item_factors().values.to_vector(),
            wide.item_factors().values.to_vector());
}

// The targets throw if a parser fails in any way but by refusing its input.
TEST(FuzzSeeds, PassTheirTargets) {
  for (const FuzzTarget& target : kFuzzTargets) {
    const fs::path seeds = source_folder() / "tests/fuzz/seeds" / target.name;
    for (const fs::path& seed : fs::directory_iterator(seeds)) {
      EXPECT_NO_THROW(target.run(content_of(seed))) << seed;
    }
  }
}

}  // namespace
}  // namespace tare::test
