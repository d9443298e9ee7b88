#include "weigh/samples.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "report.hpp"

namespace tare::cli {
namespace {

// Below this many rows, any column may be distinct or consecutive by chance.
constexpr std::int64_t kFewestRowsOfAnUnnamedId = 20;

bool is_named_like_an_id(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const char* word : {"id", "index", "row", "rowid", "rownames", "unnamed: 0"}) {
    if (lower == word) return true;
  }
  return lower.ends_with("_id") || lower.ends_with(" id") || lower.ends_with(".id") ||
         name.ends_with("Id") || name.ends_with("ID");
}

// pandas and R put the rows' names in a first column that has no name, and so is called "1".
bool is_row_id(Sample& source, const Column& column, const Sample& target, const Column& other) {
  const std::vector<Column>& all = source.table().columns;
  if (&column == all.data() && column.name == "1" && all.size() > 1 && all[1].name != "2")
    return true;
  if (is_named_like_an_id(column.name)) return source.all_distinct(column);
  if (source.place().total < kFewestRowsOfAnUnnamedId) return false;
  return column.type == ColumnType::text ? source.all_distinct(column)
                                         : source.counts_rows(column) && target.counts_rows(other);
}

Column weight_column(std::string name, View<float> weights) {
  Column cells{.name = std::move(name)};
  for (const float weight : weights.to_vector()) cells.numbers.push_back(shortest(weight));
  return cells;
}

}  // namespace

void Sample::locate(std::int64_t rows) {
  place_ = locate_share(context_, rows);
  if (place_.total == 0) throw InvalidInput(path_ + " has no rows");
}

const Table& Sample::table() {
  if (!table_) locate(table_.emplace(file_.table()).rows());
  return *table_;
}

const RatingLog& Sample::log() {
  if (!log_) locate(log_.emplace(file_.ratings()).size());
  return *log_;
}

bool Sample::all_distinct(const Column& cells) const {
  if (cells.type == ColumnType::text) return cells.levels.size() == place_.total;
  std::vector<double> numbers = cells.numbers;
  const bool whole = std::ranges::all_of(numbers, [](double x) { return x == std::floor(x); });
  if (!in_every_share(whole)) return false;
  std::ranges::sort(numbers);
  if (!in_every_share(std::ranges::adjacent_find(numbers) == numbers.end())) return false;
  if (context_.process_count() == 1) return true;

  // Two shares may still have a number in common.
  Table levels{{{.name = cells.name, .type = ColumnType::text}}};
  for (const double number : numbers) levels.columns[0].levels.add(fmt::format("{}", number + 0.0));
  unify_levels(context_, levels);
  return all_distinct(levels.columns[0]);
}

bool Sample::counts_rows(const Column& cells) const {
  const auto counts_from = [&](std::int64_t start) {
    auto next = static_cast<double>(start + place_.first);
    return in_every_share(
        std::ranges::all_of(cells.numbers, [&](double x) { return x == next++; }));
  };
  return cells.type == ColumnType::number && (counts_from(0) || counts_from(1));
}

const Column& Sample::column(const std::string& name) {
  const Table& all = table();
  try {
    return all.at(name);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}", path_, error.what()));
  }
}

std::vector<float> Sample::weights(const std::string& name) {
  if (name.empty()) return {};
  const Column& cells = column(name);
  if (cells.type != ColumnType::number) {
    throw InvalidInput(
        fmt::format("{}: the column '{}' holds text, not weights", path_, cells.name));
  }
  std::vector<float> result;
  result.reserve(cells.numbers.size());
  for (const double weight : cells.numbers) {
    if (!(weight >= 0 && weight <= std::numeric_limits<float>::max())) {
      throw InvalidInput(
          fmt::format("{}: row {} has the weight {} in '{}'; it must be finite and not negative",
                      path_, place_.first + std::ssize(result) + 1,
                      std::isnan(weight) ? "NA" : fmt::format("{}", weight), cells.name));
    }
    result.push_back(static_cast<float>(weight));
  }
  return result;
}

void Samples::declare(Flags& flags) {
  flags.heading("Columns");
  flags.option(
      "--columns", named_columns_,
      "The columns to weigh by, as names or numbers from 1; a*b crosses two. By default all "
      "that both files have, less row ids, weights and the outcome");
  flags.option("--categorical", categorical, "Number columns whose values are levels");
  flags.option("--base-weights", base_column_, "The source's column of weights to start from");
  flags.option("--target-weights", target_column_, "The target's column of weights");
  flags.option("--id", id_column, "A column of the source to copy to the output");
}

void Samples::open(Job& job, const Inputs& inputs, const std::string& source_path,
                   const std::string& target_path, const std::vector<std::string>& more_text) {
  if (job.given("--coordinates") && !named_columns_.empty()) {
    throw InvalidInput("--coordinates is for rating logs and --columns for tables; give one");
  }
  std::vector<std::string> text = more_text;
  text.insert(text.end(), categorical.begin(), categorical.end());
  if (!id_column.empty()) text.push_back(id_column);
  source_.emplace(job.context(), source_path, inputs.open(job, source_path, text));

  // Numbers count the source's columns, and the target's may be in another order.
  for (std::string& name : categorical) name = source().column(name).name;
  text = categorical;
  if (!id_column.empty()) text.push_back(source().column(id_column).name);
  if (!target_path.empty())
    target_.emplace(job.context(), target_path, inputs.open(job, target_path, text));
  base_weights = source().weights(base_column_);
  if (!target_column_.empty()) target_weights = target().weights(target_column_);
}

Sample& Samples::target() {
  if (!target_) throw InvalidInput("this needs a TARGET file, with the rows to resemble");
  return *target_;
}

bool Samples::are_logs(const Job& job) const {
  return job.given("--coordinates") || (named_columns_.empty() && source_->is_rating_log());
}

const std::vector<std::string>& Samples::columns(Job& job) {
  job.refuse({"--time-unit"}, "applies to the coordinates of rating logs only");
  if (columns_.empty()) columns_ = named_columns_.empty() ? default_columns(job) : named_columns_;
  return columns_;
}

void Samples::write_weights(const std::string& path, View<float> weights) {
  if (id_column.empty()) return write_column(source().context(), path, "weight", weights);
  write_table(source().context(), path,
              {{source().column(id_column), weight_column("weight", weights)}});
}

void Samples::write_weights(const std::string& path, const LogWeights& weights) {
  if (id_column.empty()) return write_log_weights(source().context(), path, weights);
  const auto side = [&](std::string name, const Array<float>& own) {
    return weight_column(std::move(name), own.empty() ? weights.weights : own);
  };
  write_table(
      source().context(), path,
      {{source().column(id_column), weight_column("weight", weights.weights),
        side("user_weight", weights.user_weights), side("item_weight", weights.item_weights)}});
}

Samples::Shared Samples::shared_columns() {
  const Table& from = source().table();
  const Table& to = target().table();
  std::vector<std::string> chosen;
  std::vector<std::string> ids;
  std::vector<std::string> unpaired;
  for (const Column& column : from.columns) {
    const auto is = [&](const std::string& name) { return from.find(name) == &column; };
    if (is(id_column) || is(outcome_column) || is(base_column_)) continue;
    const Column* other = to.find(column.name);
    // In a file with no header, names are positions, and say nothing of a file that has one.
    if (other == nullptr || other->name.size() != column.name.size()) {
      unpaired.push_back(column.name);
      continue;
    }
    if (to.find(target_column_) == other) continue;
    (is_row_id(source(), column, target(), *other) ? ids : chosen).push_back(column.name);
  }
  if (chosen.empty()) {
    throw InvalidInput(fmt::format("{} and {} have no column in common{}; see --columns",
                                   source().path(), target().path(),
                                   ids.empty() ? "" : " but row ids"));
  }
  return {chosen, ids, unpaired};
}

std::vector<std::string> Samples::default_columns(Job& job) {
  const auto [chosen, ids, unpaired] = shared_columns();
  job.note(fmt::format("weighing by {}{}{}", fmt::join(chosen, ", "),
                       ids.empty() ? "" : "; leaving out the row ids in ", fmt::join(ids, ", ")));
  if (!unpaired.empty()) {
    job.note(fmt::format("{} has no column {}", target().path(), fmt::join(unpaired, ", ")));
  }
  const bool numbered = chosen.front() == "1";
  if (numbered && (chosen.size() == 3 || chosen.size() == 4)) {
    job.note(
        "the files have no header and are read as tables; for rating logs, give --coordinates");
  }
  return chosen;
}

}  // namespace tare::cli
