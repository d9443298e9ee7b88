#include "io/row_reader.hpp"

namespace tare::detail {

const char* RowReader::read_quoted(const char* quote, std::vector<std::string_view>& cells) {
  // A quote inside is doubled or, as Spark writes it, follows a backslash.
  char escape = '"';
  const char* close = nullptr;
  const char* stop = nullptr;
  bool escaped = false;
  bool unclosed = false;
  for (const char tried : {'"', '\\'}) {
    escape = tried;
    escaped = false;
    for (close = quote + 1; close != end_; ++close) {
      const bool pair =
          *close == escape && close + 1 != end_ && (close[1] == '"' || close[1] == escape);
      if (!pair && *close == '"') break;
      escaped |= pair;
      close += pair ? 1 : 0;
    }
    stop = close == end_ ? nullptr : close + 1;
    while (stop != nullptr && !is_stop(stop)) stop = is_blank(*stop) ? stop + 1 : nullptr;
    if (stop != nullptr) break;
    unclosed |= escape == '"' && (close == end_ || std::find(quote, close, '\n') != close);
  }
  if (stop == nullptr) {
    // Files with other separators seldom quote, so there a lone quote is only a character.
    const bool csv = separator_ == "," || separator_ == ";";
    if (csv && unclosed && open_quote_ == nullptr) open_quote_ = quote;
    return nullptr;
  }

  std::string_view cell(quote + 1, close);
  if (escaped) {
    std::string& text = unescaped_.emplace_back();
    for (const char* at = quote + 1; at != close; ++at) {
      if (*at == escape && (at[1] == '"' || at[1] == escape)) ++at;
      text += *at;
    }
    cell = text;
  }
  if (cell.starts_with('\'') && needs_apostrophe(cell)) cell.remove_prefix(1);
  cells.push_back(cell);
  return stop;
}

}  // namespace tare::detail
