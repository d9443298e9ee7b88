#include "serving/list_file.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/table_file.hpp"
#include "parallel/team.hpp"

namespace tare::detail {
namespace {

std::vector<OutputColumn> list_columns(const ListFile& file) {
  const std::array types = {type_of_ids(file.owner_ids, file.owners.names), OutputType::i64,
                            type_of_ids(file.listed_ids, {}), OutputType::f32, OutputType::i64};
  std::vector<OutputColumn> columns(file.header.size());
  for (std::size_t at = 0; at < columns.size(); ++at) columns[at] = {file.header[at], types[at]};
  return columns;
}

/// Appends a row for each entry of the lists from `first` on, and counts the cells that it marked.
Index format_lists(int threads, const ListFile& file, Index first, const Rankings& lists,
                   RowCoding coding, std::string& text) {
  const std::int32_t* items = lists.items.data();
  std::vector<Index> entries;
  for (Index at = 0; at < lists.items.size(); ++at) {
    if (items[at] != kUnknown) entries.push_back(at);
  }
  const auto add_cells = [&](Index row, RowText& out) {
    const Index at = entries[row];
    const Index list = first + at / file.length;
    out.add_text(file.owners.name(list, file.owner_ids));
    out.add_number(at % file.length + 1);
    out.add_text(file.listed_ids.name(items[at]));
    out.add_number(lists.scores.data()[at]);
    if (!file.marks.empty()) out.add_number(int{file.marks[list]});
  };
  return format_rows(
      threads, std::ssize(entries), std::ssize(file.header), add_cells,
      [&](std::string_view piece) { text += piece; }, coding);
}

void hand_over(const ListFile& file, Index first, Index count, const Rankings& lists,
               const ListTaker& take) {
  for (Index row = 0; row < count; ++row) {
    OwnedList list{file.owners.name(first + row, file.owner_ids), lists.row(row, file.listed_ids)};
    if (!file.marks.empty()) list.popular = file.marks[first + row] != 0;
    take(list);
  }
}

}  // namespace

// In each round the processes make consecutive batches, and process 0 writes them in order.
Index deliver_lists(Context& context, const ListOutput& output, const ListFile& file,
                    const std::function<void(Index, const ListSpans&)>& make) {
  Queue& queue = queue_of(context);
  const auto* path = std::get_if<std::filesystem::path>(&output);
  const Team team = path != nullptr ? team_of(context) : Team();
  std::optional<TableFile> table;
  if (path != nullptr && team.leads()) table.emplace(*path, list_columns(file));
  constexpr Index kMostRows = 1 << 19;
  const Index batch = std::min(std::ranges::min(team.gather_each(file.batch)),
                               kernels::ceil_div(kMostRows, std::max<Index>(file.length, 1)));
  const Index total = file.owners.size();
  const Index round = file.held ? batch : batch * team.count();
  Index rows = 0;
  Index marked = 0;
  for (Index start = 0; start < total; start += round) {
    const Index size = std::min(round, total - start);
    const UserRange own =
        file.held.value_or(UserRange{start + size * team.index() / team.count(),
                                     start + size * (team.index() + 1) / team.count()});
    const Index first = std::max(own.first, start);
    const Index count = std::min(own.end, start + size) - first;
    std::string text;
    if (count > 0) {
      const ListBuffers lists(queue, count, file.length);
      make(first, lists.spans);
      std::vector<std::int32_t> items = download(queue, lists.items);
      rows += std::ssize(items) - std::ranges::count(items, kUnknown);
      const Rankings made{static_cast<std::int32_t>(file.length), Array(std::move(items)),
                          Array(download(queue, lists.scores))};
      if (path == nullptr) {
        hand_over(file, first, count, made, std::get<ListTaker>(output));
        continue;
      }
      marked += format_lists(queue.threads(), file, first, made, coding_for(*path), text);
    }
    const std::vector<char> all = team.gather_on_leader<char>(text);
    if (table) table->write({all.data(), all.size()});
    report(context, {"ranking", start + size, total});
  }
  rows = team.sum(rows);
  if (path != nullptr) warn_of_marked_cells(*path, team.sum(marked));
  if (table) table->commit();
  return rows;
}

}  // namespace tare::detail
