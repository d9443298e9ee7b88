#include "learner_flags.hpp"

#include <cmath>
#include <set>

#include "factor_options.hpp"

namespace tare::cli {
namespace {

bool has_two_values(const Column& column) {
  if (column.type == ColumnType::text) return true;
  std::set<double> values;
  for (const double number : column.numbers) {
    if (!std::isnan(number) && values.size() <= 2) values.insert(number);
  }
  return values.size() == 2;
}

template <class Options>
void declare_model(Flags& flags, Options& options) {
  flags.flag("--tune", options.tune,
             "Tune each model as 'fit' does, so that each weighting is at its best");
  declare_options(flags, options);
}

template <class Options>
Options seeded(Options options, const Job& job) {
  options.seed = job.seed();
  return options;
}

}  // namespace

const Names<LearnerFlags::Kind>& LearnerFlags::names() {
  static const Names<Kind> names{{"auto", Kind::automatic}, {"mf", Kind::mf},
                                 {"svdpp", Kind::svdpp},    {"pu", Kind::pu},
                                 {"ridge", Kind::ridge},    {"logistic", Kind::logistic}};
  return names;
}

void LearnerFlags::declare(Flags& flags) {
  flags.heading("Learner");
  flags.choice("--learner", kind_, names(),
               "What to train. auto is mf for a rating log, and for a table "
               "ridge, or logistic if the label has two values. With --help, shows its flags");
  flags.option("--label", label, "The column of a table to predict");
  const std::string named = flags.peek("--learner");
  if (named == "svdpp") {
    declare_model(flags, svdpp_);
  } else if (named == "pu") {
    flags.option("-k,--count", count_, "The loss is 1 - NDCG at this many items");
    declare_model(flags, pu_);
    graphs_.declare(flags, pu_.graph);
  } else if (named == "ridge" || named == "logistic" || !flags.peek("--label").empty()) {
    flags.option("--l2", table_.l2, "Penalty on the coefficients");
    flags.option("--features", table_.features.columns,
                 "The learner's columns; by default all that both tables have but row ids, weights "
                 "and the label");
  } else {
    declare_model(flags, mf_);
    graphs_.declare(flags, mf_.graph);
  }
}

Learner LearnerFlags::learner(Job& job, const Inputs& inputs, Samples& samples) {
  const bool on_tables = kind_ == Kind::ridge || kind_ == Kind::logistic ||
                         (kind_ == Kind::automatic && (!label.empty() || !samples.are_logs(job)));
  if (on_tables) return for_tables(job, samples);
  if (!label.empty())
    throw InvalidInput("--label is for tables, and --learner " + name() + " for logs");
  return for_logs(job, inputs, samples.source().log(), samples.target().log());
}

Learner LearnerFlags::for_logs(Job& job, const Inputs& inputs, const RatingLog& log,
                               const RatingLog& recent) {
  if (kind_ == Kind::automatic && log.values.empty()) {
    throw InvalidInput("the log has no ratings; give --learner pu to train on it as it is");
  }
  if (kind_ == Kind::svdpp) return svdpp_learner(job.context(), log, recent, seeded(svdpp_, job));
  graphs_.read(job, inputs, kind_ == Kind::pu ? pu_.graph : mf_.graph);
  if (kind_ == Kind::pu) return pu_learner(job.context(), log, recent, seeded(pu_, job), count_);
  kind_ = Kind::mf;
  return mf_learner(job.context(), log, recent, seeded(mf_, job));
}

Learner LearnerFlags::for_tables(Job& job, Samples& samples) {
  if (label.empty()) {
    throw InvalidInput(
        "give --label, the column to predict; or, for a rating log with no header, --learner mf");
  }
  const Column& column = samples.source().column(label);
  if (kind_ == Kind::automatic) kind_ = has_two_values(column) ? Kind::logistic : Kind::ridge;
  table_.label = column.name;
  table_.features.categorical = samples.categorical;
  if (table_.features.columns.empty()) table_.features.columns = samples.shared_columns().usable;
  const auto make = kind_ == Kind::ridge ? ridge_learner : logistic_learner;
  return make(job.context(), samples.source().table(), samples.target().table(), table_);
}

std::string LearnerFlags::name() const { return name_of(names(), kind_); }

std::string LearnerFlags::error_name() const {
  if (kind_ == Kind::pu) return fmt::format("1 - NDCG at {}", count_);
  return kind_ == Kind::logistic ? "logistic loss" : "RMSE";
}

}  // namespace tare::cli
