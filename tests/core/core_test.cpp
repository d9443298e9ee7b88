#include <csignal>
#include <filesystem>
#include <future>

#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#include "tare/model_file.hpp"
#include "tare/table.hpp"

#include "core/checksum.hpp"
#include "core/device.hpp"
#include "core/model_file.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

using namespace detail;

using Contexts = DeviceTest;
TARE_ON_EVERY_DEVICE(Contexts);

TEST_P(Contexts, StayUsableAfterTheMemoryLimit) {
  ContextOptions limited = options();
  limited.memory_limit = 1000;
  Context small(limited);
  Queue& queue = queue_of(small);
  {
    const Buffer<char> held(queue, 600);
    EXPECT_ERROR(OutOfMemory, "needs at least 1200 bytes", Buffer<char>(queue, 600));
  }
  EXPECT_EQ(download(queue, kernels::zeros<char>(queue, 1000)), std::vector<char>(1000));
  EXPECT_EQ(small.peak_memory(), 1000);
}

TEST_P(Contexts, ReturnArraysThatOutliveThemAndCrossDevices) {
  Array<float> array;
  {
    Context brief(options());
    array = publish(queue_of(brief), upload(queue_of(brief), std::vector{1.0F, 2.0F}));
  }
  EXPECT_EQ(array.memory(), options().device == Device::cuda ? Memory::device : Memory::host);
  EXPECT_EQ(array.to_vector(), (std::vector{1.0F, 2.0F}));
  EXPECT_EQ(Resident<float>(queue(), array).data(), array.data());
  Context cpu({.device = Device::cpu});
  EXPECT_EQ(Resident<float>(queue_of(cpu), array)[1], 2);
}

TEST_P(Contexts, OutliveTheThreadThatOpenedThem) {
  const ContextOptions options{.device = context().device()};
  Context opened = std::async(std::launch::async, [&] { return Context(options); }).get();
  const std::vector values{1.0F, 2.0F};
  EXPECT_EQ(download(queue_of(opened), upload(queue_of(opened), values)), values);
}

TEST(AutomaticContext, TakesAUsableGpuOrSaysWhyNot) {
  const DeviceInfo gpu = list_devices().at(1);
  const Context context;
  EXPECT_EQ(context.device(), gpu.usable ? Device::cuda : Device::cpu);
  EXPECT_TRUE(contains(context.describe(), gpu.description));
  EXPECT_ERROR(InvalidInput, "`threads` is -1", Context({.threads = -1}));
}

TEST(TextIds, KeepEveryDistinctSpelling) {
  std::vector<std::string> names{"7", "007", "",
                                 std::string("\0"
                                             "7",
                                             2),
                                 "a long id, past 7 bytes"};
  for (int i = 0; i < 3000; ++i) names.push_back(std::string(i % 9, 'x') + "-" + std::to_string(i));
  Ids ids;
  EXPECT_EQ(ids.find("7"), kUnknown);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < std::ssize(names); ++i) ASSERT_EQ(ids.add(names[i]), i);
  }
  for (int i = 0; i < std::ssize(names); ++i) ASSERT_EQ(ids.name(i), names[i]);
  EXPECT_EQ(ids.find("07"), kUnknown);
  EXPECT_EQ(Ids::numbered(8).indices_in(ids), (std::vector{-1, -1, -1, -1, -1, -1, -1, 0}));
  const Ids numbers = Ids::numbered(2500);
  ASSERT_EQ(numbers.size(), 2500);
  for (int i = 0; i < numbers.size(); ++i) ASSERT_EQ(numbers.find(std::to_string(i)), i);
}

TEST(Tables, FindColumnsByNameThenByNumber) {
  const Table table{{{"Age"}, {"1"}, {"age"}}};
  EXPECT_EQ(table.find("age"), &table.columns[2]);
  EXPECT_EQ(table.find("AGE"), &table.columns[0]);
  EXPECT_EQ(table.find("1"), &table.columns[1]);
  EXPECT_EQ(table.find("3"), &table.columns[2]);
  EXPECT_ERROR(InvalidInput, "no column '4'; the columns are Age, 1, age", table.at("4"));
}

void write_example(const std::filesystem::path& path) {
  ModelWriter file(path, "pu");
  file.put("values", std::vector{1.5F, -2.0F});
  file.put("nothing", std::vector<double>{});
  file.put_ids("ids", Ids::numbered(3));
  file.commit();
}

TEST(Checksums, AreThoseOfZlibAtEveryLengthAndAlignment) {
  EXPECT_EQ(extend_checksum(0, "123456789"), 0xcbf43926);
  std::string bytes(700, 0);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i * i * 37 >> 3);
  for (unsigned size = 0; size < 600; ++size) {
    const std::string_view part = std::string_view(bytes).substr(size % 17, size);
    const std::uint32_t start = size * 0x9e3779b9;
    ASSERT_EQ(extend_checksum(start, part),
              crc32(start, reinterpret_cast<const Bytef*>(part.data()), size));
  }
}

TEST(ModelFiles, ReadBackWhatWasWritten) {
  const TemporaryFolder folder;
  write_example(folder / "m");
  const ModelReader file(folder / "m");
  EXPECT_EQ(model_kind(folder / "m"), "pu");
  EXPECT_EQ(file.get<float>("values"), (std::vector{1.5F, -2.0F}));
  EXPECT_TRUE(file.get<double>("nothing").empty());
  EXPECT_EQ(file.get_ids("ids"), Ids::numbered(3));
  EXPECT_ERROR(InvalidInput, "section 'values'", file.get<std::int32_t>("values"));
  EXPECT_ERROR(InvalidInput, "section 'values'", file.get<float>("values", 3));
  EXPECT_ERROR(InvalidInput, "kind 'pu', not 'mf'", file.require_kind("mf"));
}

TEST(ModelFiles, AreRefusedByNameIfAnyByteIsFlippedOrMissing) {
  const TemporaryFolder folder;
  write_example(folder / "good");
  const std::string good = folder.read("good");
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string flipped = good;
    flipped[at] ^= 0x10;
    EXPECT_ERROR(InvalidInput, "bad.tare", ModelReader(folder.write("bad.tare", flipped)));
    EXPECT_ERROR(InvalidInput, "bad.tare",
                 ModelReader(folder.write("bad.tare", good.substr(0, at))));
  }
}

TEST(ModelFiles, LoadFromAPipeMoreThanOnce) {
  const TemporaryFolder folder;
  write_example(folder / "m");
  const std::string bytes = folder.read("m");
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
  close(ends[1]);
  const ModelSource source("/dev/fd/" + std::to_string(ends[0]));
  EXPECT_EQ(model_kind(source), model_kind(folder / "m"));
  EXPECT_NO_THROW(ModelReader{source});
  close(ends[0]);
  EXPECT_ERROR(InvalidInput, "not a Tare model", model_kind("/dev/zero"));
}

TEST(AtomicFiles, LeaveTheOldFileUntilCommitted) {
  const TemporaryFolder folder;
  folder.write("file", "old");
  std::filesystem::create_symlink("file", folder / "link");
  AtomicFile(folder / "file").write("abandoned");
  AtomicFile file(folder / "link");
  file.write("new");
  EXPECT_EQ(folder.read("file"), "old");
  file.commit();
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_EQ(folder.list(), (std::vector<std::string>{"file", "link"}));
  EXPECT_ERROR(InvalidInput, "cannot write", AtomicFile(folder / "missing/file"));
}

void write_whole(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

TEST(OutputGroups, MakeFilesAppearTogetherOrNotAtAll) {
  const TemporaryFolder folder;
  folder.write("a", "old");
  for (const bool commits : {false, true}) {
    OutputGroup group;
    write_whole(folder / "a", "new");
    {
      OutputGroup inner;
      inner.add_folder(folder / "made/");
      write_whole(folder / "made/b", "inside");
      inner.commit();
    }
    EXPECT_EQ(folder.read("a"), "old");
    EXPECT_EQ(folder.list(), std::vector<std::string>{"a"});
    if (commits) group.commit();
  }
  EXPECT_EQ(folder.read("a"), "new");
  EXPECT_EQ(folder.read("made/b"), "inside");
  EXPECT_EQ(folder.list(), (std::vector<std::string>{"a", "made"}));
  EXPECT_ERROR(InvalidInput, "a file has that name", OutputGroup().add_folder(folder / "a"));
}

TEST(AtomicFiles, LeaveTheOldFileWhenTheDiskFills) {
  const TemporaryFolder folder;
  folder.write("m", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny{40, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tiny);
  const auto outcome = throws<IoError>("cannot write", [&] { write_example(folder / "m"); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(outcome);
  EXPECT_EQ(folder.read("m"), "old");
  EXPECT_EQ(folder.list().size(), 1);
}

}  // namespace
}  // namespace tare::test
