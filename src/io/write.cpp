#include "tare/estimate.hpp"
#include "tare/io.hpp"
#include "tare/shares.hpp"

#include "data/shares.hpp"
#include "io/csv.hpp"
#include "io/log_columns.hpp"
#include "io/output_file.hpp"
#include "runtime/parallel.hpp"

namespace tare {
namespace {

using detail::CsvText;
using detail::require;
using detail::Team;
using kernels::Index;

// Process 0 writes its own rows, and then each other's as they arrive.
void write_csv(const Team& team, int threads, const std::filesystem::path& path,
               const std::vector<std::string>& names, Index rows,
               const std::function<void(Index, CsvText&)>& add_cells) {
  constexpr Index kCellsPerMessage = 1 << 20;
  std::optional<detail::OutputFile> file;
  const auto write = [&](std::string_view text) { file->write(text); };
  const std::vector<Index> shares = team.gather_each(rows);
  const Index width = std::ssize(names);
  Index marked = 0;
  if (team.leads()) {
    file.emplace(path);
    CsvText header;
    header.add_row(names);
    write(header.text());
    marked = header.marked() + detail::format_rows(threads, rows, width, add_cells, write);
  }
  const Index batch = kernels::ceil_div(kCellsPerMessage, width);
  for (int owner = 1; owner < team.count(); ++owner) {
    for (Index first = 0; first < shares[owner]; first += batch) {
      std::string text;
      marked += detail::format_rows(
          threads, owner == team.index() ? std::min(batch, rows - first) : 0, width,
          [&](Index row, CsvText& csv) { add_cells(first + row, csv); },
          [&](std::string_view piece) { text += piece; });
      const std::vector<char> received = team.gather_on_leader<char>(text);
      if (team.leads()) write({received.data(), received.size()});
    }
  }
  detail::warn_of_marked_cells(path, team.sum(marked));
  if (team.leads()) file->commit();
}

void write_log_shares(const Team& team, int threads, const std::filesystem::path& path,
                      const RatingLog& log) {
  std::vector<std::string> names;
  const std::array sizes = {log.users.size(), log.items.size(), log.values.size(),
                            log.times.size()};
  for (const detail::Role role : detail::kRoles) {
    if (role >= detail::value_role && !team.any(sizes[role] > 0)) continue;
    names.emplace_back(detail::kRoleNames[role]);
    require(sizes[role] == log.users.size(), "the log has {} {}s for {} rows", sizes[role],
            names.back(), log.size());
  }
  write_csv(team, threads, path, names, log.size(), [&](Index row, CsvText& csv) {
    csv.add_text(log.user_ids.name(log.users[row]));
    csv.add_text(log.item_ids.name(log.items[row]));
    if (!log.values.empty()) csv.add_number(log.values[row]);
    if (log.times.empty()) return;
    csv.add_time(log.times[row],
                 log.nanoseconds.size() == log.times.size() ? log.nanoseconds[row] : 0);
  });
}

void write_table_shares(const Team& team, int threads, const std::filesystem::path& path,
                        const Table& table) {
  detail::require_same_columns(team, table);
  require(!table.columns.empty(), "cannot write {}: the table has no columns", path.string());
  std::vector<std::string> names;
  for (const Column& column : table.columns) {
    require(column.size() == table.rows(), "column '{}' has {} rows, and the first column has {}",
            column.name, column.size(), table.rows());
    names.push_back(column.name);
  }
  write_csv(team, threads, path, names, table.rows(), [&](Index row, CsvText& csv) {
    for (const Column& column : table.columns) csv.add_cell(column, row);
  });
}

void write_column_shares(const Team& team, int threads, const std::filesystem::path& path,
                         std::string_view name, View<float> values) {
  const std::vector<float> host = values.to_vector();
  write_csv(team, threads, path, {std::string(name)}, values.size(),
            [&](Index row, CsvText& csv) { csv.add_number(host[row]); });
}

void write_weight_shares(const Team& team, int threads, const std::filesystem::path& path,
                         const LogWeights& share) {
  std::vector<std::vector<float>> columns;
  for (const Array<float>* column : {&share.weights, &share.user_weights, &share.item_weights}) {
    require(column->empty() || column->size() == share.weights.size(),
            "a side has {} weights for {} rows", column->size(), share.weights.size());
    columns.push_back(column->to_vector());
  }
  write_csv(team, threads, path, {"weight", "user_weight", "item_weight"}, share.weights.size(),
            [&](Index row, CsvText& csv) {
              for (const std::vector<float>& column : columns) {
                csv.add_number((column.empty() ? columns.front() : column)[row]);
              }
            });
}

void write_replicate_shares(const Team& team, int threads, const std::filesystem::path& path,
                            const Estimates& estimates, const Column* ids) {
  const Index rows = estimates.weights.size();
  require(ids == nullptr || ids->size() == rows, "there must be an id for each of {} rows", rows);
  MatrixView matrix = estimates.replicates ? estimates.replicates->weights : MatrixView();
  require(!estimates.replicates || matrix.columns > 0,
          "writing replicates needs `replicate_weights`");
  if (matrix.values.memory() != Memory::host) matrix.values = matrix.values.to_vector();
  std::vector<std::string> names = {"weight"};
  if (ids != nullptr) names.insert(names.begin(), ids->name);
  for (int r = 1; r <= matrix.columns; ++r) names.push_back(fmt::format("rep{}", r));
  write_csv(team, threads, path, names, rows, [&](Index row, CsvText& csv) {
    if (ids != nullptr) csv.add_cell(*ids, row);
    csv.add_number(estimates.weights.data()[row]);
    for (int r = 0; r < matrix.columns; ++r)
      csv.add_number(matrix.values.data()[row * matrix.columns + r]);
  });
}

template <class Write, class... Arguments>
void write_together(Context& context, const Write& write, const Arguments&... arguments) {
  const Team team = detail::team_of(context);
  team.together([&] { write(team, detail::queue_of(context).threads(), arguments...); });
}

}  // namespace

void write_ratings(const std::filesystem::path& path, const RatingLog& log) {
  write_log_shares(Team(), kernels::resolve_threads(0), path, log);
}

void write_table(const std::filesystem::path& path, const Table& table) {
  write_table_shares(Team(), kernels::resolve_threads(0), path, table);
}

void write_column(const std::filesystem::path& path, std::string_view name, View<float> values) {
  write_column_shares(Team(), kernels::resolve_threads(0), path, name, values);
}

void write_log_weights(const std::filesystem::path& path, const LogWeights& weights) {
  write_weight_shares(Team(), kernels::resolve_threads(0), path, weights);
}

void write_log_weights(Context& context, const std::filesystem::path& path,
                       const LogWeights& share) {
  write_together(context, write_weight_shares, path, share);
}

void write_ratings(Context& context, const std::filesystem::path& path, const RatingLog& share) {
  write_together(context, write_log_shares, path, share);
}

void write_table(Context& context, const std::filesystem::path& path, const Table& share) {
  write_together(context, write_table_shares, path, share);
}

void write_column(Context& context, const std::filesystem::path& path, std::string_view name,
                  View<float> share) {
  write_together(context, write_column_shares, path, name, share);
}

void write_replicates(Context& context, const std::filesystem::path& path,
                      const Estimates& estimates, const Column* ids) {
  write_together(context, write_replicate_shares, path, estimates, ids);
}

void write_replicate_scales(const std::filesystem::path& path, const Replicates& replicates) {
  write_csv(Team(), 1, path, {"replicate", "scale", "rscale"}, std::ssize(replicates.rscales),
            [&](Index row, CsvText& csv) {
              csv.add_number(row + 1);
              csv.add_number(replicates.scale);
              csv.add_number(replicates.rscales[row]);
            });
}

void write_ids(const std::filesystem::path& path, const Ids& ids) {
  std::string text;
  for (std::int32_t index = 0; index < ids.size(); ++index) {
    const std::string_view id = ids.name(index);
    require(id.find_first_of("\r\n") == std::string_view::npos,
            "cannot write {}: the id {} holds a line break", path.string(), detail::shown(id));
    text.append(id) += '\n';
  }
  detail::OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace tare
