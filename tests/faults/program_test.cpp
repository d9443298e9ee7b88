// The program under a kill, Ctrl-C, a full disk, no memory, and text that is not plain.

#include "support/program.hpp"

#include <array>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/model_file.hpp"
#include "fixtures/fixtures.hpp"

namespace tare::test {
namespace {

// Each way in which the program writes, with OUT for the output.
constexpr std::string_view kWritingCommands[] = {
    "split log.csv OUT test.csv --latest 1",
    "weigh source.csv target.csv --bins 2 -o OUT",
    "weigh source.csv target.csv --bins 2 -o /dev/null --save OUT",
    "weigh source.csv target.csv --method logistic -o /dev/null --save OUT",
    "weigh source.csv target.csv --bins 2 -o /dev/null --plot OUT",
    "validate source.csv target.csv --label label --strengths 1 -o OUT",
    "fit mf log.csv --rank 2 --user-graph friends.csv --validation recent.csv -o OUT",
    "fit svdpp log.csv --rank 2 -o OUT",
    "fit pu log.csv --rank 2 -o OUT",
    "fit pu-linear rows.svm -o OUT",
    "fit imc log.csv --rank 2 --user-features users.csv -o OUT",
    "fit fm log.csv --iterations 2 --item-features items.csv -o OUT",
    "update mf.tare recent.csv -o OUT",
    "predict mf.tare recent.csv -o OUT",
    "recommend mf.tare --all --new-items recent.csv -o OUT",
    "embed corpus.txt --min-count 1 --size 2 -o OUT",
    "graph users.csv --neighbors 2 -o OUT"};

std::string writing_to(std::string_view command, std::string_view output) {
  return std::string(command).replace(command.find("OUT"), 3, output);
}

struct Limits {
  /// A write past this size fails as on a full disk, or else kills the process there and then.
  rlim_t file_bytes = RLIM_INFINITY;
  bool dies_at_the_limit = false;
  rlim_t memory_bytes = RLIM_INFINITY;
};

// A shell command that runs beside the test. Its output goes to a pipe, which no limit cuts.
class Child {
 public:
  Child(const std::string& command, const Limits& limits) {
    std::array<int, 2> ends{};
    id_ = pipe(ends.data()) == 0 ? fork() : -1;
    if (id_ < 0) throw std::runtime_error("cannot fork");
    if (id_ == 0) {
      dup2(ends[1], STDOUT_FILENO);
      dup2(ends[1], STDERR_FILENO);
      lower(RLIMIT_CORE, 0);
      lower(RLIMIT_FSIZE, limits.file_bytes);
      lower(RLIMIT_AS, limits.memory_bytes);
      std::signal(SIGXFSZ, limits.dies_at_the_limit ? SIG_DFL : SIG_IGN);
      std::signal(SIGINT, SIG_DFL);
      execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
      _exit(127);
    }
    close(ends[1]);
    output_ = ends[0];
  }

  void send(int signal) const { kill(id_, signal); }

  bool catches(int signal) const {
    std::ifstream status(fmt::format("/proc/{}/status", id_));
    std::string name;
    std::uint64_t mask = 0;
    for (std::string word; status >> word;) {
      if (word == "Name:") status >> name;
      if (word == "SigCgt:") status >> std::hex >> mask;
    }
    return name == "tare" && (mask >> (signal - 1) & 1U) != 0;  // The shell before it catches some.
  }

  bool has_ended() const {
    siginfo_t info{};
    return waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  }

  /// Call it once. The status of a process that a signal ended is minus that signal.
  Outcome wait() const {
    Outcome outcome;
    std::array<char, 256> piece{};
    for (ssize_t got = 0; (got = read(output_, piece.data(), piece.size())) > 0;) {
      outcome.err.append(piece.data(), got);
    }
    close(output_);
    int status = 0;
    waitpid(id_, &status, 0);
    // Under a limit, Clang's OpenMP leaves these empty. They crash the next process with that id.
    for (const char* scratch : {"/dev/shm", "/tmp"}) {
      std::filesystem::remove(fmt::format("{}/__KMP_REGISTERED_LIB_{}_{}", scratch, id_, getuid()));
    }
    outcome.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    return outcome;
  }

 private:
  static void lower(int resource, rlim_t most) {
    const rlimit limit{most, most};
    if (most != RLIM_INFINITY) setrlimit(resource, &limit);
  }

  pid_t id_ = -1;
  int output_ = -1;
};

class ProgramFaults : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    std::filesystem::copy(fixtures_folder() / "inputs", folder.path());
    std::filesystem::copy(fixtures_folder() / "models" / "mf.tare", folder.path());
  }

  Child start(const std::string& arguments, const Limits& limits = {}) const {
    return {fmt::format("cd '{}' && exec {} {} --device cpu --threads 1 --quiet",
                        folder.path().string(), program(), arguments),
            limits};
  }
};
// Files are written by the host, whichever device computes.
INSTANTIATE_TEST_SUITE_P(, ProgramFaults, ::testing::Values(TestDevice{Device::cpu, false}),
                         ::testing::PrintToStringParamName());

TEST_P(ProgramFaults, AFullDiskOrAKillInMidWriteLeavesTheOldOutput) {
  folder.write("old", "as it was");
  const std::vector<std::string> before = folder.list();
  for (const std::string_view command : kWritingCommands) {
    SCOPED_TRACE(command);
    const Outcome full = start(writing_to(command, "old"), {.file_bytes = 30}).wait();
    EXPECT_EQ(full.status, 1);
    EXPECT_TRUE(contains(full.err, "tare: cannot write old: "));
    EXPECT_EQ(folder.list(), before);

    const Limits fatal{.file_bytes = 30, .dies_at_the_limit = true};
    EXPECT_EQ(start(writing_to(command, "old"), fatal).wait().status, -SIGXFSZ);
    EXPECT_EQ(folder.read("old"), "as it was");
    // Only where the file system lacks unnamed files does a kill leave a hidden one.
    for (const std::string& name : folder.list()) {
      if (name.starts_with(".tare-")) std::filesystem::remove(folder / name);
    }
    EXPECT_EQ(folder.list(), before);
  }
}

// The ids fit under the limit and the factors do not, and new ids must not meet old factors.
TEST_P(ProgramFaults, AnExportIsWholeOrAbsent) {
  const std::vector<std::string> before = folder.list();
  EXPECT_EQ(start("export mf.tare -o parts", {.file_bytes = 100}).wait().status, 1);
  EXPECT_EQ(folder.list(), before);

  std::filesystem::create_directory(folder / "parts");
  folder.write("parts/user_ids.txt", "as it was");
  for (const bool dies : {false, true}) {
    EXPECT_NE(start("export mf.tare -o parts", {100, dies}).wait().status, 0);
    EXPECT_EQ(folder.read("parts/user_ids.txt"), "as it was");
  }
  EXPECT_EQ(run("export mf.tare -o parts").status, 0);
  EXPECT_TRUE(contains(folder.read("parts/user_ids.txt"), "u9\n"));
}

TEST_P(ProgramFaults, CtrlCEndsTuningWithAModel) {
  const Child tuning = start("fit pu log.csv --rank 2 --iterations 3000 --tune -o tuned.tare");
  while (!tuning.catches(SIGINT) && !tuning.has_ended()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  tuning.send(SIGINT);
  const Outcome outcome = tuning.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(contains(outcome.err, "tuning was stopped"));
  EXPECT_EQ(run("evaluate tuned.tare log.csv").status, 0);
}

// With a checkpoint after each tiny sweep, the signal usually comes in the middle of a write.
TEST_P(ProgramFaults, TrainingResumesAfterCtrlCOrAKill) {
  const std::string fit = "fit mf log.csv --rank 2 --l2 0.1 --solver als";
  const std::string checkpointed = fit + " -o mf.tare --checkpoint state --checkpoint-every 1";
  for (const int signal : {SIGINT, SIGKILL}) {
    const std::string old_model = folder.read("mf.tare");
    std::filesystem::remove(folder / "state");
    const Child training = start(checkpointed + " --iterations 1000000");
    while (!std::filesystem::exists(folder / "state") && !training.has_ended()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    training.send(signal);
    ASSERT_EQ(training.wait().status, -signal);
    EXPECT_EQ(folder.read("mf.tare"), old_model);

    const int done = detail::ModelReader(folder / "state").get_value<std::int32_t>("sweeps");
    const std::string sweeps = fmt::format(" --iterations {}", done + 2);
    EXPECT_EQ(run_json(checkpointed + sweeps)["resumed_after"], done);
    run_json(fit + sweeps + " -o unbroken.tare");
    EXPECT_EQ(folder.read("mf.tare"), folder.read("unbroken.tare"));
  }
}

TEST_P(ProgramFaults, NoCommandWritesOverAnInput) {
  std::vector<std::string_view> commands(std::begin(kWritingCommands), std::end(kWritingCommands));
  commands.insert(commands.end(), {"export mf.tare -o OUT", "fit mf log.csv -o m --checkpoint OUT",
                                   "embed corpus.txt -o m --contexts OUT"});
  for (const std::string_view command : commands) {
    std::istringstream words{std::string(command)};
    for (std::string word; words >> word;) {
      if (!std::filesystem::is_regular_file(folder / word)) continue;
      // An update is meant to replace its model, but never its rows.
      if (command.starts_with("update") && word.ends_with(".tare")) continue;
      EXPECT_TRUE(refuses(writing_to(command, "./" + word), "is both an input and an output"))
          << command << ", to " << word;
    }
  }
  std::filesystem::create_symlink("log.csv", folder / "soft");
  std::filesystem::create_hard_link(folder / "log.csv", folder / "hard");
  EXPECT_TRUE(refuses("fit mf log.csv -o soft", "is both an input and an output"));
  EXPECT_TRUE(refuses("fit mf log.csv -o hard", "is both an input and an output"));
  EXPECT_TRUE(refuses("fit mf - -o log.csv < log.csv", "is both an input and an output"));
}

#ifndef TARE_SANITIZED  // A sanitizer cannot start under a limit on address space.
TEST_P(ProgramFaults, RunningOutOfHostMemoryEndsWithAMessage) {
  if (GetParam().device != Device::cpu) GTEST_SKIP() << "a GPU holds the factors itself";
  std::string log = "user,item,rating\n";
  for (int user = 0; user < 200'000; ++user) log += fmt::format("u{},i{},3\n", user, user % 50);
  folder.write("many.csv", log);
  const Limits limits{.memory_bytes = 2ULL << 30};
  const Outcome fitting = start("fit mf many.csv --rank 4096 -o large.tare", limits).wait();
  EXPECT_EQ(fitting.status, 1);
  EXPECT_TRUE(contains(fitting.err, "3.1 GiB, and this machine has no room"));
  EXPECT_FALSE(std::filesystem::exists(folder / "large.tare"));
}
#endif

// Whether a terminal would show all of `text`, and act on none of it.
::testing::AssertionResult is_inert(std::string_view text) {
  for (const std::string_view code : {"\x1b", "\a", "\r", "\u009b"}) {
    if (text.find(code) != std::string_view::npos) return ::testing::AssertionFailure() << text;
  }
  return ::testing::AssertionSuccess();
}

TEST_P(ProgramFaults, UsersTextStaysText) {
  const std::string odd = "=A1&\"<b>\",\x1b[2J\a\u009b\\";
  const std::string cell = "\"=A1&\"\"<b>\"\",\x1b[2J\a\u009b\\\"";
  folder.write("odd.csv", fmt::format("user,item,rating\nu,i,1\nv,i,2\nv,{},5\n", cell));
  run_json("fit mf odd.csv --rank 1 -o odd.tare");
  EXPECT_EQ(run_json("recommend odd.tare --user u")["items"][0]["id"], odd);
  const Outcome listed = run("recommend odd.tare --user u");
  EXPECT_TRUE(contains(listed.out, "\\x1b[2J\\x07\\u009b"));
  EXPECT_TRUE(is_inert(listed.out));
  run_json("recommend odd.tare --all -o best.csv");
  EXPECT_TRUE(contains(folder.read("best.csv"), ",\"'" + cell.substr(1) + ","));
  EXPECT_EQ(read_table(folder / "best.csv").at("item").levels.name(0), odd);

  // As a column's name and as a level: in the report, in warnings, in the plot and in an error.
  folder.write("from.csv", fmt::format("{0},n\na,1\nb,2\na,2\n", cell));
  folder.write("to.csv", fmt::format("{0},n\na,1\nb,1\n{0},2\n", cell));
  const Outcome weighed = run("weigh from.csv to.csv --header -o w.csv --plot plot.svg");
  EXPECT_TRUE(contains(weighed.out, "\\x1b[2J"));
  EXPECT_TRUE(contains(weighed.err, "\\x1b[2J"));
  EXPECT_TRUE(is_inert(weighed.out + weighed.err + folder.read("plot.svg")));
  EXPECT_TRUE(contains(folder.read("plot.svg"), "=A1&amp;\"&lt;b&gt;"));
  const Outcome refused = run("weigh from.csv to.csv --header --columns absent -o w.csv");
  EXPECT_TRUE(contains(refused.err, "\\x1b[2J"));
  EXPECT_TRUE(is_inert(refused.err));
}

}  // namespace
}  // namespace tare::test
