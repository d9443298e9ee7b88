#include "tare/split.hpp"

#include <algorithm>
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
    flags.add(fields(rule_) + fields(options_), {{"after", ""}, {"threads", ""}});
    flags.option("--after", &after_, "Hold out the rows at or after this date or Unix time");
    inputs_.declare(flags);
  }

  bool computes() const override { return false; }

  Report run(Job& job) override {
    if (after_) rule_.after = parse_time(*after_, inputs_.date_order());
    check_rule(rule_);
    options_.threads = job.threads();
    const DataFile file = inputs_.open(job, log_path_);
    const RatingLog log = file.ratings();
    const RowMask held_out = split(log, rule_, options_);
    file.write_split(held_out, train_path_, test_path_);
    const std::int64_t test_rows = std::ranges::count(held_out, 1);
    return {{"rows", log.size()}, {"train_rows", log.size() - test_rows}, {"test_rows", test_rows}};
  }

 private:
  std::string log_path_;
  std::string train_path_;
  std::string test_path_;
  std::optional<std::string> after_;
  SplitRule rule_;
  SplitOptions options_;
  Inputs inputs_;
};

}  // namespace

CommandEntry split_command() {
  return {"split", "Split a log into rows to train on and rows to test on",
          "tare split ratings.csv train.csv test.csv --latest 5", std::make_shared<Split>()};
}

}  // namespace tare::cli
