#include "io/row_reader.hpp"

namespace tare::detail {

RowReader::RowReader(const char* end, std::string_view separator)
    : end_(end), separator_(separator), runs_(separator == kBlanks) {}

const char* RowReader::read_quoted(const char* quote, std::vector<std::string_view>& cells) {
  constexpr std::size_t kNone = std::string_view::npos;
  const std::string_view rest(quote + 1, end_);
  std::size_t close = rest.find('"');
  const std::size_t first_quote = close;
  while (close != kNone && rest.substr(close + 1).starts_with('"')) {
    close = rest.find('"', close + 2);
  }
  std::string_view cell = rest.substr(0, close);

  const char* stop = close == kNone ? nullptr : rest.data() + close + 1;
  while (stop != nullptr && !is_stop(stop)) stop = is_blank(*stop) ? stop + 1 : nullptr;
  if (stop == nullptr) {
    // Files with other separators seldom quote, so there a lone quote is only a character.
    const bool csv = separator_ == "," || separator_ == ";";
    const bool unclosed = close == kNone || cell.find('\n') != kNone;
    if (csv && unclosed && open_quote_ == nullptr) open_quote_ = quote;
    return nullptr;
  }

  if (close != first_quote) {
    std::string& text = unescaped_.emplace_back();
    for (std::size_t at = 0; at < cell.size(); at += cell[at] == '"' ? 2 : 1) text += cell[at];
    cell = text;
  }
  if (cell.starts_with('\'') && needs_apostrophe(cell)) cell.remove_prefix(1);
  cells.push_back(cell);
  return stop;
}

}  // namespace tare::detail
