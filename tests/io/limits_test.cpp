// Past a limit, or with too little memory, a reader refuses at once and says by how much.

#include <cmath>
#include <fstream>

#include <sys/resource.h>
#include <unistd.h>

#include "tare/word_vectors.hpp"

#include "io/reading.hpp"
#include "runtime/machine_memory.hpp"

namespace tare::test {
namespace {

using Limits = ReadingTest;

// Leaves the process 16 MiB more of address space, as `ulimit -v` would.
class MemoryCap {
 public:
  MemoryCap() {
    getrlimit(RLIMIT_AS, &usual_);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit cap = {pages * sysconf(_SC_PAGESIZE) + (16 << 20), usual_.rlim_max};
    setrlimit(RLIMIT_AS, &cap);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &usual_); }

 private:
  rlimit usual_{};
};

std::string repeated(std::string_view line, int times) {
  std::string text;
  for (int time = 0; time < times; ++time) text += line;
  return text;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TARE_SKIP_UNDER_A_SANITIZER() GTEST_SKIP() << "a sanitizer needs its own address space"
#else
#define TARE_SKIP_UNDER_A_SANITIZER() static_cast<void>(0)
#endif

TEST_F(Limits, UnderAMemoryCapTheSizeIsNamed) {
  TARE_SKIP_UNDER_A_SANITIZER();
  const ReadOptions one_thread = {.threads = 1};
  const DataFile rows = file(repeated("1,2,3\n", 2 << 20), one_thread);
  const DataFile pairs = file(repeated("1 1:1 2:1\n", 1 << 20), one_thread);
  folder.write("large.csv", repeated("1,2,3,4\n", 3 << 20));
  {
    const MemoryCap cap;
    EXPECT_ERROR(OutOfMemory, "in.csv needs at least 24 MiB, and there are", rows.ratings());
    EXPECT_ERROR(OutOfMemory, "needs at least 48 MiB", rows.table());
    EXPECT_ERROR(OutOfMemory, "needs at least 32 MiB", pairs.libsvm());
    EXPECT_ERROR(OutOfMemory, "needs at least 24 MiB",
                 read_table(folder / "large.csv", one_thread));
  }
  EXPECT_EQ(rows.ratings().size(), 2 << 20);
}

TEST_F(Limits, ABillionAnnouncedRowsAllocateNothing) {
  TARE_SKIP_UNDER_A_SANITIZER();
  using namespace std::string_literals;
  const ReadOptions one_thread = {.threads = 1};
  const MemoryCap cap;
  for (const std::string& content :
       {"%%MatrixMarket matrix coordinate real general\n1000000000 9 1000000000\n1 1 1\n"s,
        "%%MatrixMarket matrix array real general\n1000000000 1\n1\n"s,
        "\x93NUMPY\1\0\x28\0{'descr': '<f8', 'shape': (1000000000,)}12345678"s}) {
    EXPECT_ERROR(InvalidInput, "announces 1000000000", table(content, one_thread));
  }
  EXPECT_EQ(file("1000000000 9 9\n1 0:1\n", one_thread).multilabel().features.rows(), 1);
  EXPECT_ERROR(InvalidInput, "1000000000",
               read_word_vectors(folder.write("vectors", "1000000000 2\na 1 2\n"), one_thread));
}

TEST_F(Limits, TheTightestControlGroupCounts) {
  for (const char* name : {"proc/self", "sys/fs/cgroup/job/step", "sys/fs/cgroup/memory"}) {
    std::filesystem::create_directories(folder / name);
  }
  EXPECT_EQ(kernels::control_group_limit(folder.path()), INFINITY);
  folder.write("proc/self/cgroup", "0::/job/step\n");
  folder.write("sys/fs/cgroup/job/memory.max", "5000\n");
  folder.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(kernels::control_group_limit(folder.path()), 5000);
  folder.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/absent\n");
  folder.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(kernels::control_group_limit(folder.path()), 7000);
}

TEST_F(Limits, ALineMayHave64MiB) {
  if (TARE_EMULATED) GTEST_SKIP() << "too slow with sanitizers";
  const std::string top = "user,item\n" + repeated("a,b\n", 2000) + "a,";
  const std::string line((64 << 20) - 3, 'x');
  EXPECT_EQ(file(top + line + '\n').ratings().item_ids.name(1).size(), line.size());
  EXPECT_ERROR(InvalidInput, "line 2002: the line is longer than the limit of 64 MiB",
               file(top + line + "x\n").ratings());
}

}  // namespace
}  // namespace tare::test
