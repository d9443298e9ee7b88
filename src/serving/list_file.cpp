#include "serving/list_file.hpp"

#include <algorithm>
#include <array>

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

/// Appends a row for each entry of the lists from `first` on, and returns how many there are.
Index format_lists(Queue& queue, const ListFile& file, Index first, const ListBuffers& lists,
                   RowCoding coding, std::string& text) {
  const std::vector<std::int32_t> items = download(queue, lists.items);
  const std::vector<float> scores = download(queue, lists.scores);
  std::vector<Index> entries;
  for (Index at = 0; at < std::ssize(items); ++at) {
    if (items[at] != kUnknown) entries.push_back(at);
  }
  const auto add_cells = [&](Index row, RowText& out) {
    const Index at = entries[row];
    const Index list = first + at / file.length;
    out.add_text(file.owners.name(list, file.owner_ids));
    out.add_number(at % file.length + 1);
    out.add_text(file.listed_ids.name(items[at]));
    out.add_number(scores[at]);
    if (!file.marks.empty()) out.add_number(int{file.marks[list]});
  };
  format_rows(
      queue.threads(), std::ssize(entries), std::ssize(file.header), add_cells,
      [&](std::string_view piece) { text += piece; }, coding);
  return std::ssize(entries);
}

}  // namespace

// In each round the processes make consecutive batches, and process 0 writes them in order.
Index write_lists(Context& context, const std::filesystem::path& path, const ListFile& file,
                  const std::function<void(Index, const ListSpans&)>& make) {
  Queue& queue = queue_of(context);
  const Team team = team_of(context);
  std::optional<TableFile> output;
  if (team.leads()) output.emplace(path, list_columns(file));
  constexpr Index kMostRows = 1 << 19;
  const Index batch = std::min(std::ranges::min(team.gather_each(file.batch)),
                               kernels::ceil_div(kMostRows, std::max<Index>(file.length, 1)));
  const Index total = file.owners.size();
  const Index round = file.held ? batch : batch * team.count();
  Index rows = 0;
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
      rows += format_lists(queue, file, first, lists, coding_for(path), text);
    }
    const std::vector<char> all = team.gather_on_leader<char>(text);
    if (output) output->write({all.data(), all.size()});
    report(context, {"ranking", start + size, total});
  }
  rows = team.sum(rows);
  if (output) output->commit();
  return rows;
}

}  // namespace tare::detail
