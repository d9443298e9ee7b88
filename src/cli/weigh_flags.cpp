#include "weigh_flags.hpp"

#include <sstream>

#include "tare/shares.hpp"

#include "report.hpp"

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

}  // namespace

std::map<std::string, std::vector<double>> parse_edges(const std::string& text) {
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
}

void WeighFlags::declare(Flags& flags, WeighOptions& options,
                         std::map<std::string, std::string> renamed) {
  flags_ = &flags;
  options_ = &options;
  renamed.insert({{"base_column", "--base-weights"},
                  {"target_column", "--target-weights"},
                  {"for_new_rows", ""}});
  flags.heading("Options");
  for (const Field& field : fields(options)) {
    if (weigh_headings.contains(field.name)) flags.heading(weigh_headings.at(field.name));
    flags.add({field}, renamed);
  }
  flags.heading("Columns");
  flags.option("--id", &id_, "A column of the source to copy to the output");
  flags.heading("Bins");
  flags.option("--edges", &edges_, "Cut points in place of --bins, as in 'age=18,30,65;hours=40'");
  flags.stands_for("edges", "--edges");
  flags.stands_for("base_weights", "--base-weights");
  inputs.declare(flags);
  rule_.declare(flags);
}

void WeighFlags::declare_margins(Flags& flags) {
  flags.input("--margins", margins_path_,
              "In place of TARGET: rows of column,level,share; a level is a value, an interval, "
              "mean or total",
              Need::optional);
  flags.stands_for("margins", "--margins");
}

void WeighFlags::open(Job& job, const std::string& source_path, const std::string& target_path,
                      std::vector<std::string> more_text) {
  flags_->stands_for("source", source_path);
  flags_->stands_for("target", target_path.empty() ? "TARGET file" : target_path);
  options_->edges = parse_edges(edges_);
  options_->weighting = rule_.rule(job);

  std::vector<std::string> text = options_->categorical;
  if (!id_.empty()) {
    text.push_back(id_);
    options_->leave_out.push_back(id_);
  }
  std::erase(more_text, "");
  more_text.insert(more_text.end(), text.begin(), text.end());
  source = inputs.open(job, source_path, more_text);
  // Numbers count the source's columns, and the target's may be in another order.
  for (std::string& name : text) name = source_column(*source, name).name;
  if (!target_path.empty()) target = inputs.open(job, target_path, text);
  if (margins_path_.empty()) return;
  if (target) job.refuse({"--margins"}, "stands in place of TARGET; give one");
  margins = read_margins(margins_path_, inputs.whole(job, margins_path_));
}

void WeighFlags::write(Job& job, const std::string& path, const LogWeights& weights,
                       bool sides) const {
  if (id_.empty()) {
    return sides ? write_log_weights(job.context(), path, weights)
                 : write_column(job.context(), path, "weight", weights.weights);
  }
  Table table{{source->table().at(id_), weight_column("weight", weights.weights)}};
  for (const auto& [name, own] :
       {std::pair{"user_weight", weights.user_weights}, {"item_weight", weights.item_weights}}) {
    if (sides) table.columns.push_back(weight_column(name, own.empty() ? weights.weights : own));
  }
  write_table(job.context(), path, table);
}

}  // namespace tare::cli
