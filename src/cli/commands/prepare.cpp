// The commands that prepare files for a fit.

#include <algorithm>

#include "tare/graph.hpp"
#include "tare/split.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"

namespace tare::cli {

void split_command(Job& job) {
  const auto& path = job.input("LOG", "Rows of user, item, and optionally value and time");
  const auto& train = job.output("TRAIN", "Gets the rows that are kept, as CSV with every column");
  const auto& test = job.output("TEST", "Gets the rows that are held out");
  SplitRule rule;
  job.add(fields(rule), {{"after", ""}});
  const auto& after =
      job.option<std::string>("--after", "Hold out the rows at or after this date or Unix time");
  declare_reading(job);
  job.run(Runs::on_host, [&]() -> Report {
    if (job.given("--after")) rule.after = parse_time(after, job.reading.date_order);
    check_rule(rule);
    const DataFile file = open_share(job, path);
    const RatingLog log = file.ratings();
    const RowMask held_out = split(log, rule, {.seed = job.seed(), .threads = job.threads()});
    file.write_split(held_out, train, test);
    const std::int64_t test_rows = std::ranges::count(held_out, 1);
    return {{"rows", log.size()}, {"train_rows", log.size() - test_rows}, {"test_rows", test_rows}};
  });
}

void graph_command(Job& job) {
  const auto& path =
      job.input("FEATURES",
                "A row for each node: an id, then numbers and categories, or libsvm's index:value");
  const auto& output = job.main_output("Where to write rows of source, target and weight");
  GraphOptions options;
  job.add(fields(options));
  job.heading("Columns");
  SideFeatureOptions table;
  job.add(fields(table), {{"id_column", "--id"}});
  const bool& numbered = job.flag("--no-id", "There is no column of ids: number the rows from 0");
  declare_reading(job);
  job.run(Runs::alone, [&] {
    if (numbered) {
      job.refuse({"--id"}, "does not go with --no-id");
      table.id_column.clear();
    } else if (!job.given("--id")) {
      job.note("taking the first column as the ids; see --id and --no-id");
    }
    const SideFeatures nodes = read_side_features(path, table, whole_file(job, path));
    const auto [graph, gamma] = build_graph(job.context(), nodes, options);
    job.warn(graph.warnings);
    write_graph(output, graph);
    Report report{{"nodes", nodes.ids.size()},
                  {"features", std::max(nodes.matrix.columns, nodes.sparse.column_count)},
                  {"edges", graph.edges.columns.size()}};
    if (gamma > 0) report["gamma"] = gamma;
    report["output"] = output;
    return report;
  });
}

}  // namespace tare::cli
