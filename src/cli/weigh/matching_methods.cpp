#include <algorithm>
#include <cmath>

#include "weigh/family.hpp"

namespace tare::cli {
namespace {

// Rows of column, level and share, found by those names or by position. Every process reads all.
std::vector<Margin> read_margins(const WeighRequest& request, const std::string& path) {
  ReadOptions options = request.inputs.options(request.job);
  options.text_columns.insert(options.text_columns.end(), {"column", "level"});
  options.on_warning = [&](const std::string& message) { request.job.warn(message); };
  const Table table = read_table(path, options);
  if (table.columns.size() < 3) throw InvalidInput(path + " must have rows of column,level,share");
  const auto find = [&](const char* name, int position) -> const Column& {
    return table.find(name) != nullptr ? *table.find(name) : table.columns[position];
  };
  const Column& names = find("column", 0);
  const Column& levels = find("level", 1);
  const Column& shares = find("share", 2);
  if (shares.type != ColumnType::number) throw InvalidInput(path + ": the shares must be numbers");
  std::vector<Margin> margins;
  for (std::int64_t row = 0; row < table.rows(); ++row) {
    margins.push_back({names.text(row), levels.text(row), shares.numbers[row]});
    if (margins.back().column.empty() || std::isnan(margins.back().share)) {
      throw InvalidInput(fmt::format("{}: row {} lacks its column or its share", path, row + 1));
    }
  }
  return margins;
}

// The margins of the columns that --columns names, in its order; all of them if it names none.
std::vector<Margin> chosen_margins(Samples& samples, const std::vector<Margin>& margins) {
  if (samples.named_columns().empty()) return margins;
  const Table& source = samples.source().table();
  std::vector<Margin> chosen;
  for (const std::string& name : samples.named_columns()) {
    const std::size_t before = chosen.size();
    std::ranges::copy_if(margins, std::back_inserter(chosen), [&](const Margin& margin) {
      const Column* column = source.find(name);
      return margin.column == name || (column != nullptr && column == source.find(margin.column));
    });
    if (chosen.size() == before) throw InvalidInput(fmt::format("'{}' has no margins", name));
  }
  return chosen;
}

// A table whose one row is the means.
Table means_table(Samples& samples, const std::vector<Margin>& margins) {
  Table means;
  for (const Margin& margin : margins) {
    const std::string& name = samples.source().column(margin.column).name;
    if ((!margin.level.empty() && margin.level != "mean") || means.find(name) != nullptr) {
      throw InvalidInput(
          fmt::format("with --means, the margins have one row for each column, as in "
                      "{},mean,0.5",
                      name));
    }
    means.columns.push_back({.name = name, .numbers = {margin.share}});
  }
  return means;
}

class MatchingMethods final : public MethodFamily {
 public:
  std::vector<std::string> methods() const override {
    std::vector<std::string> names;
    for (const auto& [name, method] : match_method_names()) names.emplace_back(name);
    return names;
  }

  std::vector<std::string> flags() const override {
    return {
        "--margins",       "--target-size", "--means",      "--coordinates",      "--bins",
        "--binning",       "--edges",       "--time-unit",  "--lambda",           "--max-weight",
        "--min-weight",    "--limit",       "--keep-total", "--significance",     "--distance",
        "--solver",        "--tolerance",   "--max-passes", "--drop-unreachable", "--columns",
        "--target-weights"};
  }

  void declare(Flags& flags) override {
    flags.input("--margins", margins_path_,
                "In place of TARGET: rows of column,level,share; a level is a value or an interval",
                Need::optional);
    flags.option("--target-size", target_size_,
                 "The sample behind the margins; 0 if they are exact");
    flags.flag("--means", means_, "Match the columns' means in place of their histograms");
  }

  Weighed weigh(const WeighRequest& request) override {
    if (request.samples.has_target() == !margins_path_.empty()) {
      throw InvalidInput("give either a TARGET file or --margins");
    }
    if (request.job.given("--target-size") && margins_path_.empty()) {
      throw InvalidInput("--target-size applies to --margins only");
    }
    if (means_ || !margins_path_.empty()) {
      request.job.refuse(MatchingFlags::bin_flags(),
                         means_ ? "does not apply to --means" : "does not apply to --margins");
    }
    const MatchMethod method = std::ranges::find(match_method_names(), request.method,
                                                 &Names<MatchMethod>::value_type::first)
                                   ->second;
    const Coordinates binned = means_ ? Coordinates{} : coordinates(request);
    const Matching matching = means_ ? match_means(request, method)
                                     : match_by(method, request.job.context(), binned,
                                                request.matching.match_options(request.job));
    const bool two_tables = request.samples.has_target() && !request.samples.are_logs(request.job);
    return {.weighting = matching,
            .details = {{"solver", solver_name(matching.solver)},
                        {"passes", matching.passes},
                        {"residual", matching.residual}},
            .balance = balance_report(matching),
            .save = [model = matching.model](const std::string& path) { model.save(path); },
            .coordinates = two_tables ? Coordinates{} : binned,
            .bounded = true};
  }

 private:
  std::vector<Margin> margins(const WeighRequest& request) const {
    return chosen_margins(request.samples, read_margins(request, margins_path_));
  }

  Coordinates coordinates(const WeighRequest& request) const {
    Samples& samples = request.samples;
    Context& context = request.job.context();
    if (!samples.has_target()) {
      return margin_coordinates(context, samples.source().table(), margins(request), target_size_);
    }
    if (samples.are_logs(request.job)) return log_coordinates(request);
    CoordinateOptions options = request.matching.coordinate_options();
    options.categorical = samples.categorical;
    options.target_weights = samples.target_weights;

    const std::vector<std::string>& columns = samples.columns(request.job);
    return table_coordinates(context, samples.source().table(), samples.target().table(), columns,
                             options);
  }

  Matching match_means(const WeighRequest& request, MatchMethod method) const {
    const MatchOptions options = request.matching.means_options(request.job, method);
    Samples& samples = request.samples;
    const Table& source = samples.source().table();
    FeatureOptions features{.categorical = samples.categorical};
    if (!samples.has_target()) {
      const Table means = means_table(samples, margins(request));
      for (const Column& column : means.columns) features.columns.push_back(column.name);
      return tare::match_means(request.job.context(), source, means, options, features);
    }
    if (samples.are_logs(request.job))
      throw InvalidInput("--means on a rating log needs --columns");
    features.columns = samples.columns(request.job);
    return tare::match_means(request.job.context(), source, samples.target().table(), options,
                             features, samples.target_weights);
  }

  std::string margins_path_;
  double target_size_ = 0;
  bool means_ = false;
};

class SavedMatching final : public SavedWeighting {
 public:
  explicit SavedMatching(const std::string& path) : model_(MatchingModel::load(path)) {}

  std::vector<std::string> categorical_columns() const override {
    return model_.categorical_columns();
  }

  Weighting apply(const WeighRequest& request) const override {
    Samples& samples = request.samples;
    Context& context = request.job.context();
    if (model_.weighs_logs() != samples.has_target()) {
      throw InvalidInput(model_.weighs_logs()
                             ? "this matching needs --history, the log that it was fitted on"
                             : "--history applies to a matching of rating logs only");
    }
    if (!model_.weighs_logs()) {
      return model_.apply(context, samples.source().table(), samples.base_weights);
    }
    const RatingLog& rows = samples.source().log();
    return model_.apply(context, samples.target().log(), rows, samples.base_weights);
  }

 private:
  MatchingModel model_;
};

}  // namespace

Coordinates log_coordinates(const WeighRequest& request) {
  CoordinateOptions options = request.matching.coordinate_options();
  options.target_weights = request.samples.target_weights;
  const RatingLog& log = request.samples.source().log();
  return rating_coordinates(request.job.context(), log, request.samples.target().log(),
                            request.matching.coordinate_names, options);
}

std::unique_ptr<MethodFamily> matching_methods() { return std::make_unique<MatchingMethods>(); }

std::unique_ptr<SavedWeighting> saved_matching(const std::string& path) {
  return std::make_unique<SavedMatching>(path);
}

}  // namespace tare::cli
