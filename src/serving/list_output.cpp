#include "serving/list_output.hpp"

#include <algorithm>

namespace tare::detail {

Index deliver_lists(Context& context, const ListOutput& output, const ListFile& file,
                    const std::function<void(Index, const ListSpans&)>& make) {
  const auto* take = std::get_if<ListTaker>(&output);
  if (take == nullptr) {
    return write_lists(context, std::get<std::filesystem::path>(output), file, make);
  }
  Queue& queue = queue_of(context);
  constexpr Index kMostEntries = 1 << 19;
  const Index batch =
      std::min(file.batch, kernels::ceil_div(kMostEntries, std::max<Index>(file.length, 1)));
  Index entries = 0;
  for (Index first = 0; first < file.owners.size(); first += batch) {
    const Index count = std::min(batch, file.owners.size() - first);
    const ListBuffers lists(queue, count, file.length);
    make(first, lists.spans);
    const Rankings made{static_cast<std::int32_t>(file.length), Array(download(queue, lists.items)),
                        Array(download(queue, lists.scores))};
    for (Index row = 0; row < count; ++row) {
      OwnedList list{file.owners.name(first + row, file.owner_ids), made.row(row, file.listed_ids)};
      if (!file.marks.empty()) list.popular = file.marks[first + row] != 0;
      entries += std::ssize(list.items);
      (*take)(list);
    }
  }
  return entries;
}

}  // namespace tare::detail
