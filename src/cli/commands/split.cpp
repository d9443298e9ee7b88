#include "tare/split.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "command.hpp"
#include "inputs.hpp"

namespace tare::cli {
namespace {

class Split final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.input("LOG", log_path_, "Rows of user, item, and optionally value and time");
    flags.output("TRAIN", train_path_, "Gets the rows that are kept, as CSV with every column");
    flags.output("TEST", test_path_, "Gets the rows that are held out");
    flags.option("--latest", latest_, "Hold out each user's latest N rows, but at most half");
    flags.option("--after", after_, "Hold out the rows at or after this date or Unix time");
    flags.option("--fraction", fraction_, "Hold out this share of the rows, at random");
    flags.flag("--per-user", per_user_, "With --fraction: of each user's rows, but never all");
    inputs_.declare(flags);
  }

  bool computes() const override { return false; }

  Report run(Job& job) override {
    const std::array rules = {latest_.has_value(), after_.has_value(), fraction_.has_value()};
    if (std::ranges::count(rules, true) != 1) {
      throw InvalidInput("give one of --latest N, --after DATE and --fraction F");
    }
    if (per_user_ && !fraction_) throw InvalidInput("--per-user goes with --fraction");
    const std::int64_t time = after_ ? parse_time(*after_, inputs_.date_order()) : 0;

    const DataFile file = inputs_.open(job, log_path_);
    const RatingLog log = file.ratings();
    if (log.times.empty() && !fraction_) {
      throw InvalidInput(log_path_ + " has no time column; use --fraction, or --log-columns");
    }
    const SplitOptions options = {.seed = job.seed(), .threads = job.threads()};
    const RowMask held_out = latest_     ? split_latest(log, *latest_, options)
                             : after_    ? split_after(log, time)
                             : per_user_ ? split_per_user(log, *fraction_, options)
                                         : split_fraction(log, *fraction_, options);
    const std::int64_t test_rows = std::ranges::count(held_out, 1);
    if (test_rows == 0 || test_rows == log.size()) {
      throw InvalidInput(fmt::format("that holds out {} of the {} rows of {}, so {} would be empty",
                                     test_rows == 0 ? "none" : "all", log.size(), log_path_,
                                     test_rows == 0 ? test_path_ : train_path_));
    }
    file.write_split(held_out, train_path_, test_path_);
    return {{"rows", log.size()}, {"train_rows", log.size() - test_rows}, {"test_rows", test_rows}};
  }

 private:
  std::string log_path_;
  std::string train_path_;
  std::string test_path_;
  std::optional<std::int64_t> latest_;
  std::optional<std::string> after_;
  std::optional<double> fraction_;
  bool per_user_ = false;
  Inputs inputs_;
};

}  // namespace

CommandEntry split_command() {
  return {"split", "Split a log into rows to train on and rows to test on",
          "tare split ratings.csv train.csv test.csv --latest 5", std::make_shared<Split>()};
}

}  // namespace tare::cli
