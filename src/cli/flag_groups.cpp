#include "flag_groups.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "tare/shares.hpp"

namespace tare::cli {
namespace {

// By the first field under each.
const std::map<std::string, std::string> weigh_headings{
    {"columns", "Columns"},       {"bins", "Bins"},
    {"lambda", "Matching"},       {"sigma", "Density ratios"},
    {"half_life", "Rating logs"}, {"flatten", "After any method"}};

Column weight_column(std::string name, View<float> weights) {
  Column cells{.name = std::move(name)};
  for (const float weight : weights.to_vector()) cells.numbers.push_back(shortest(weight));
  return cells;
}

const Column& source_column(const Dataset& source, const std::string& name) {
  const Table& table = source.table();
  try {
    return table.at(name);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("`source`: {}", error.what()));
  }
}

// Adds a file's ids. Of the flags that describe files, only those of its text apply.
Words with_listed(const Job& job, Words ids, const std::string& path) {
  if (path.empty()) return ids;
  const Ids listed = read_ids(path, {.threads = job.threads(),
                                     .text_columns = job.reading.text_columns,
                                     .encoding = job.reading.encoding,
                                     .literal_na = job.reading.literal_na});
  for (std::int32_t at = 0; at < listed.size(); ++at) ids.emplace_back(listed.name(at));
  return ids;
}

}  // namespace

void declare_reading(Job& job) {
  job.heading("Input files (detected unless given; - is standard input)");
  job.add(fields(job.reading), {{"threads", ""}, {"ignore_values", ""}});
}

ReadOptions whole_file(Job& job, const std::string& path) {
  if (job.given("--header") && job.given("--no-header")) {
    throw InvalidInput("give --header or --no-header, not both");
  }
  if (job.communicator() && path == "-") {
    throw InvalidInput("several processes cannot all read standard input");
  }
  ReadOptions chosen = job.reading;
  chosen.threads = job.threads();
  chosen.on_warning = [&job](const std::string& message) { job.warn(message); };
  return chosen;
}

DataFile open_share(Job& job, const std::string& path, const ReadOptions& more) {
  ReadOptions chosen = whole_file(job, path);
  std::ranges::copy(more.text_columns, std::back_inserter(chosen.text_columns));
  chosen.ignore_values = more.ignore_values;
  chosen.may_be_empty = more.may_be_empty;
  chosen.communicator = job.communicator();
  return DataFile(path, std::move(chosen));
}

RatingLog read_log(Job& job, const std::string& path, bool rated) {
  RatingLog log = open_share(job, path).ratings();
  // A process's share may have no rows, and so no values.
  const std::int64_t values = std::ssize(log.values);
  if (rated && (job.communicator() ? locate_share(job.context(), values).total : values) == 0) {
    throw InvalidInput(path + " has no rating column; name the columns with --log-columns");
  }
  return log;
}

// The flags describe a command's data. Weights usually come from `weigh`, in its own dialect, so a
// message about them must not send the user to a flag.
LogWeights read_row_weights(Job& job, const std::string& path, std::int64_t rows,
                            const std::string& rows_path, bool sides) {
  if (path.empty()) return {};
  try {
    const DataFile file(path, {.threads = job.threads(), .communicator = job.communicator()});
    if (sides) return file.log_weights(rows, rows_path);
    return {Array(file.weights(rows, rows_path))};
  } catch (const InvalidInput& error) {
    const std::string_view message = error.what();
    const std::size_t field = message.find('`');
    if (field == std::string_view::npos) throw;
    throw InvalidInput(
        fmt::format("{}; save it as UTF-8 CSV under the header 'weight', with decimal points",
                    message.substr(0, message.rfind(';', field))));
  }
}

void declare_factors(Job& job, const Fields& table) {
  job.add(fields_in(table), {{"tune", ""}, {"adapt", ""}});
}

Later<std::map<std::string, std::vector<double>>> declare_edges(Job& job,
                                                                const std::string& example) {
  const auto& text =
      job.option<std::string>("--edges", "Cut points in place of --bins, as in '" + example + "'");
  return [&text] {
    std::map<std::string, std::vector<double>> edges;
    std::istringstream lists(text);
    for (std::string list; std::getline(lists, list, ';');) {
      const std::size_t sign = list.rfind('=');
      if (sign == std::string::npos || edges.contains(list.substr(0, sign))) {
        throw InvalidInput("--edges: name each column once, as in 'age=18,30,65;hours=40'");
      }
      Field("edges", &edges[list.substr(0, sign)], "").parse(list.substr(sign + 1));
    }
    return edges;
  };
}

Later<std::optional<TargetMatching>> declare_matching(Job& job) {
  job.heading("A soft matching, in place of the weighting that would be chosen");
  auto& matching = job.keep(TargetMatching());
  const Words names = job.add(nested("matching", fields(matching)));
  job.stands_for("matching", "a flag of matching, such as --lambda,");
  return [&job, &matching, names, edges = declare_edges(job, "t=100,200;us=5")] {
    matching.binning.edges = edges();
    matching.match.seed = job.seed();
    return job.given_any(names) || job.given("--edges") ? std::optional(matching) : std::nullopt;
  };
}

Later<std::optional<LogWeighting>> declare_rule(Job& job) {
  job.heading("Weights for a side of a factorization");
  auto& rule = job.keep(LogWeighting());
  const Words names = job.add(fields(rule));
  job.stands_for("weighting", "a flag for half-lives or ratings");
  return [&job, &rule, names] { return job.given_any(names) ? std::optional(rule) : std::nullopt; };
}

Later<void> declare_graphs(Job& job, const Graph*& users, const Graph*& items) {
  job.heading("Graphs");
  const auto& user_path =
      job.input("--user-graph", "Edges between users: two ids and perhaps a weight");
  const auto& item_path = job.input("--item-graph", "Edges between items");
  const bool& undirected = job.flag("--undirected", "Each edge also stands for its reverse");
  job.stands_for("graph.users", "--user-graph");
  job.stands_for("graph.items", "--item-graph");
  return [&] {
    if (user_path.empty() && item_path.empty()) {
      job.refuse({"--undirected"}, "needs --user-graph or --item-graph");
    }
    const Direction direction = undirected ? Direction::undirected : Direction::directed;
    const auto edges = [&](const std::string& path) {
      return path.empty() ? nullptr : &job.keep(read_graph(path, direction, whole_file(job, path)));
    };
    users = edges(user_path);
    items = edges(item_path);
  };
}

WeighOpener declare_weighing(Job& job, WeighOptions& options, Renamed renamed) {
  renamed.insert({{"base_column", "--base-weights"},
                  {"target_column", "--target-weights"},
                  {"for_new_rows", ""}});
  job.heading("Options");
  for (const Field& field : fields(options)) {
    if (weigh_headings.contains(field.name)) job.heading(weigh_headings.at(field.name));
    job.add({field}, renamed);
  }
  job.heading("Columns");
  const auto& id = job.option<std::string>("--id", "A column of the source to copy to the output");
  job.heading("Bins");
  const auto edges = declare_edges(job, "age=18,30,65;hours=40");
  job.stands_for("base_weights", "--base-weights");
  declare_reading(job);
  const auto rule = declare_rule(job);

  return [&, edges, rule](const std::string& source, const std::string& target,
                          const std::string& margins, Words more_text) {
    job.stands_for("source", source);
    job.stands_for("target", target.empty() ? "TARGET file" : target);
    options.edges = edges();
    options.weighting = rule();
    Words text = options.categorical;
    if (!id.empty()) {
      text.push_back(id);
      options.leave_out.push_back(id);
    }
    std::erase(more_text, "");
    more_text.insert(more_text.end(), text.begin(), text.end());
    WeighFiles files{open_share(job, source, {.text_columns = more_text})};
    // Numbers count the source's columns, and the target's may be in another order.
    for (std::string& name : text) name = source_column(files.source, name).name;
    if (!id.empty()) files.ids = &source_column(files.source, id);
    if (!target.empty()) files.target = open_share(job, target, {.text_columns = text});
    if (margins.empty()) return files;
    if (files.target) job.refuse({"--margins"}, "stands in place of TARGET; give one");
    files.margins = read_margins(margins, whole_file(job, margins));
    return files;
  };
}

const std::string& declare_margins(Job& job) {
  return job.input("--margins",
                   "In place of TARGET: rows of column,level,share; a level is a value, an "
                   "interval, mean or total");
}

Words declare_estimates(Job& job, EstimateOptions& options, Renamed renamed) {
  renamed.insert({{"outcomes", "--outcome"}, {"replicate_weights", ""}});
  job.heading("Estimates");
  return job.add(fields_in(fields(options)), renamed);
}

void WeighFiles::write(Job& job, const std::string& path, const LogWeights& weights,
                       bool sides) const {
  if (ids == nullptr) {
    return sides ? write_log_weights(job.context(), path, weights)
                 : write_column(job.context(), path, "weight", weights.weights);
  }
  Table table{{*ids, weight_column("weight", weights.weights)}};
  for (const auto& [name, own] :
       {std::pair{"user_weight", weights.user_weights}, {"item_weight", weights.item_weights}}) {
    if (sides) table.columns.push_back(weight_column(name, own.empty() ? weights.weights : own));
  }
  write_table(job.context(), path, table);
}

FeatureFile::FeatureFile(Job& job, ModelSide of, const std::string& help,
                         const std::string& id_help)
    : side(of),
      path(job.input("--" + side_name(of) + "-features", help)),
      id_column(job.option<std::string>("--" + side_name(of) + "-id-column", id_help, "1")) {}

std::optional<SideFeatures> FeatureFile::read(Job& job, const Model& model) const {
  if (path.empty()) return std::nullopt;
  return model.read_features(side, path, id_column, whole_file(job, path));
}

std::vector<FeatureFile> declare_features(Job& job) {
  job.heading("For a model that was trained on feature tables: new or changed rows");
  const auto declare = [&](ModelSide side) {
    return FeatureFile(job, side, table_help(side),
                       "That table's column of ids, by name or number");
  };
  std::vector files{declare(ModelSide::items), declare(ModelSide::users)};
  declare_reading(job);
  return files;
}

Model with_features(Job& job, Model model, const std::vector<FeatureFile>& files, bool optional) {
  for (const FeatureFile& file : files) {
    if (optional && !model.takes_features(file.side)) continue;
    if (const auto features = file.read(job, model)) {
      const ModelWithFeatures extended = model.with_features(job.context(), file.side, *features);
      job.warn(extended.warnings);
      model = extended.model;
    }
  }
  return model;
}

Later<Filter> declare_filter(Job& job, bool for_each_user) {
  const auto& allow = job.option<Words>("--allow", "List only these ids");
  const auto& allow_path = job.input("--allow-file", "The same, with one id a line");
  const auto& deny = job.option<Words>("--deny", "Never list these ids");
  const auto& deny_path = job.input("--deny-file", "The same, with one id a line");
  const auto& pairs_path =
      for_each_user ? job.input("--deny-pairs", "A log of users, and items that they must not get")
                    : job.keep(std::string());
  return [&] {
    if (job.communicator() && (allow_path == "-" || deny_path == "-")) {
      throw InvalidInput("several processes cannot all read their ids from standard input");
    }
    Filter filter{.deny = with_listed(job, deny, deny_path)};
    if (job.given_any({"--allow", "--allow-file"}))
      filter.allow = with_listed(job, allow, allow_path);
    if (pairs_path.empty()) return filter;
    ReadOptions options = whole_file(job, pairs_path);
    options.ignore_values = true;
    filter.deny_pairs = read_ratings(pairs_path, options);
    return filter;
  };
}

}  // namespace tare::cli
