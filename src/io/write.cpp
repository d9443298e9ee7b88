#include "tare/estimate.hpp"
#include "tare/io.hpp"
#include "tare/shares.hpp"

#include "core/checks.hpp"
#include "io/file_text.hpp"
#include "io/table_file.hpp"
#include "runtime/parallel.hpp"

namespace tare {
namespace {

using detail::OutputColumn;
using detail::OutputType;
using detail::require;
using detail::RowText;
using detail::Team;
using kernels::Index;

// Process 0 writes its own rows, and then each other's as they arrive.
void write_rows(const Team& team, int threads, const std::filesystem::path& path,
                const std::vector<OutputColumn>& columns, Index rows,
                const std::function<void(Index, RowText&)>& add_cells) {
  constexpr Index kCellsPerMessage = 1 << 20;
  std::optional<detail::TableFile> file;
  const auto write = [&](std::string_view text) { file->write(text); };
  const std::vector<Index> shares = team.gather_each(rows);
  const Index width = std::ssize(columns);
  const detail::RowCoding coding = detail::coding_for(path);
  Index marked = 0;
  if (team.leads()) {
    marked = file.emplace(path, columns).marked();
    marked += detail::format_rows(threads, rows, width, add_cells, write, coding);
  }
  const Index batch = kernels::ceil_div(kCellsPerMessage, width);
  for (int owner = 1; owner < team.count(); ++owner) {
    for (Index first = 0; first < shares[owner]; first += batch) {
      std::string text;
      marked += detail::format_rows(
          threads, owner == team.index() ? std::min(batch, rows - first) : 0, width,
          [&](Index row, RowText& out) { add_cells(first + row, out); },
          [&](std::string_view piece) { text += piece; }, coding);
      const std::vector<char> received = team.gather_on_leader<char>(text);
      if (team.leads()) write({received.data(), received.size()});
    }
  }
  detail::warn_of_marked_cells(path, team.sum(marked));
  if (team.leads()) file->commit();
}

// Ids that are all integers are stored as such, which is how other programs would read their CSV.
template <class Data>
void write_data(const Team& team, int threads, const std::filesystem::path& path,
                const Data& data) {
  const auto columns = detail::columns_of(team, data, [](const std::string&) { return true; });
  require(!columns.empty(), "cannot write {}: the table has no columns", path.string());
  write_rows(team, threads, path, columns, detail::size_of(data),
             [&](Index row, RowText& out) { detail::add_cells(data, row, out); });
}

void write_column_shares(const Team& team, int threads, const std::filesystem::path& path,
                         std::string_view name, View<float> values) {
  const std::vector<float> host = values.to_vector();
  write_rows(team, threads, path, {OutputColumn{std::string(name)}}, values.size(),
             [&](Index row, RowText& out) { out.add_number(host[row]); });
}

void write_weight_shares(const Team& team, int threads, const std::filesystem::path& path,
                         const LogWeights& share) {
  std::vector<std::vector<float>> columns;
  for (const Array<float>* column : {&share.weights, &share.user_weights, &share.item_weights}) {
    require(column->empty() || column->size() == share.weights.size(),
            "a side has {} weights for {} rows", column->size(), share.weights.size());
    columns.push_back(column->to_vector());
  }
  write_rows(team, threads, path, {{"weight"}, {"user_weight"}, {"item_weight"}},
             share.weights.size(), [&](Index row, RowText& out) {
               for (const std::vector<float>& column : columns) {
                 out.add_number((column.empty() ? columns.front() : column)[row]);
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
  std::vector<OutputColumn> columns;
  if (ids != nullptr) columns.push_back(detail::output_column(team, *ids));
  columns.push_back({"weight"});
  for (int r = 1; r <= matrix.columns; ++r) columns.push_back({fmt::format("rep{}", r)});
  write_rows(team, threads, path, columns, rows, [&](Index row, RowText& out) {
    if (ids != nullptr) detail::add_cell(*ids, row, out);
    out.add_number(estimates.weights.data()[row]);
    for (int r = 0; r < matrix.columns; ++r)
      out.add_number(matrix.values.data()[row * matrix.columns + r]);
  });
}

template <class Write, class... Arguments>
void write_together(Context& context, const Write& write, const Arguments&... arguments) {
  const Team team = detail::team_of(context);
  team.together([&] { write(team, detail::queue_of(context).threads(), arguments...); });
}

}  // namespace

void write_ratings(const std::filesystem::path& path, const RatingLog& log) {
  write_data(Team(), kernels::resolve_threads(0), path, log);
}

void write_table(const std::filesystem::path& path, const Table& table) {
  write_data(Team(), kernels::resolve_threads(0), path, table);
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
  write_together(context, write_data<RatingLog>, path, share);
}

void write_table(Context& context, const std::filesystem::path& path, const Table& share) {
  write_together(context, write_data<Table>, path, share);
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
  write_rows(
      Team(), 1, path,
      {{"replicate", OutputType::i64}, {"scale", OutputType::f64}, {"rscale", OutputType::f64}},
      std::ssize(replicates.rscales), [&](Index row, RowText& out) {
        out.add_number(row + 1);
        out.add_number(replicates.scale);
        out.add_number(replicates.rscales[row]);
      });
}

void write_ids(const std::filesystem::path& path, const Ids& ids) {
  if (detail::coding_for(path) == detail::RowCoding::packed) {
    return write_rows(
        Team(), 1, path, {OutputColumn{"id", detail::type_of_ids(Team(), ids)}}, ids.size(),
        [&](Index row, RowText& out) { out.add_text(ids.name(static_cast<std::int32_t>(row))); });
  }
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
