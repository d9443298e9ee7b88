// The Matrix Market exchange format (Boisvert, Pozo and Remington 1996): a banner, comments, a line
// of sizes, and the entries.

#include <vector>

#include "core/host_memory.hpp"
#include "io/readers.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

constexpr std::string_view kBanner = "%%matrixmarket";

class MatrixMarket {
 public:
  explicit MatrixMarket(const FileText& text)
      : text_(text), line_(text.begin()), next_(text.next_line(line_)) {
    const std::string banner = lowered(text.line(line_).substr(kBanner.size()));
    std::string_view words = banner;
    take_choice(words, {"matrix"});
    dense_ = take_choice(words, {"coordinate", "array"}) == "array";
    pattern_ = take_choice(words, {"real", "double", "integer", "pattern"}) == "pattern";
    const std::string_view symmetry =
        take_choice(words, {"general", "symmetric", "skew-symmetric"});
    mirror_ = symmetry == "general" ? 0 : symmetry == "symmetric" ? 1 : -1;
    if (pattern_ && (dense_ || mirror_ < 0)) {
      text.refuse_at(line_, "a pattern cannot be an array, nor skew-symmetric");
    }

    require(advance(), "{} has no line of sizes", text.name());
    constexpr Index kMostIds = std::numeric_limits<std::int32_t>::max();
    rows_ = take_integer("number of rows", 1, kMostIds);
    columns_ = take_integer("number of columns", 1, dense_ ? kMostColumns : kMostIds);
    if (mirror_ != 0 && rows_ != columns_)
      text.refuse_at(line_, "a symmetric matrix must be square");
    entries_ = !dense_        ? take_integer("number of entries", 0, rows_ * columns_ + kMostIds)
               : mirror_ == 0 ? rows_ * columns_
                              : rows_ * (rows_ + mirror_) / 2;
  }

  Table read() {
    dense_ ? read_array() : read_coordinates();
    if (advance()) text_.refuse_at(line_, "there are more than the {} entries announced", entries_);
    return std::move(table_);
  }

 private:
  std::string_view take_choice(std::string_view& words,
                               std::initializer_list<std::string_view> known) const {
    const std::string_view word = take_word(words);
    if (std::ranges::find(known, word) != known.end()) return word;
    text_.refuse_at(line_, "Matrix Market files of the kind {} are not read", shown(word));
  }

  // Moves to the next line that is not empty or a comment. Returns whether there is one.
  bool advance() {
    if (!trimmed(rest_).empty())
      text_.refuse_at(line_, "{} is one cell too many", shown(take_word(rest_)));
    while (next_ != text_.end()) {
      line_ = std::exchange(next_, text_.next_line(next_));
      rest_ = trimmed({line_, next_});
      if (!rest_.empty() && rest_[0] != '%') return true;
    }
    rest_ = {};
    return false;
  }

  void advance_to_entry(Index entry) {
    require(advance(), "{} announces {} entries, and ends after {}", text_.name(), entries_, entry);
  }

  Index take_integer(std::string_view what, Index low, Index high) {
    const std::string_view word = take_word(rest_);
    const std::optional<Index> value = parse_integer<Index>(word);
    if (value && *value >= low && *value <= high) return *value;
    text_.refuse_at(line_, "the {} {} is not a whole number from {} to {}", what, shown(word), low,
                    high);
  }

  double take_value() {
    const std::string_view word = take_word(rest_);
    const double value = parse_number(word);
    if (fits_float(value) || (dense_ && !word.empty() && is_missing(word))) return value;
    text_.refuse_at(line_, "the value {} is {}", shown(word),
                    std::isnan(value) ? "not a number" : "too large");
  }

  void read_coordinates() {
    table_.columns = {{.name = "user"}, {.name = "item"}, {.name = "rating"}};
    if (pattern_) table_.columns.pop_back();
    const Index room = std::min(entries_, std::ssize(text_.view()) / 4);
    for (Column& column : table_.columns) make_room(text_.threads(), column.numbers, room);
    const auto add = [&](Index user, Index item, double value) {
      table_.columns[0].numbers.push_back(static_cast<double>(user));
      table_.columns[1].numbers.push_back(static_cast<double>(item));
      if (!pattern_) table_.columns[2].numbers.push_back(value);
    };
    std::optional<bool> lower;
    for (Index entry = 0; entry < entries_; ++entry) {
      advance_to_entry(entry);
      const Index row = take_integer("row", 1, rows_);
      const Index column = take_integer("column", 1, columns_);
      const double value = pattern_ ? 1 : take_value();
      add(row, column, value);
      if (mirror_ == 0 || row == column) continue;
      if (lower == (row < column)) {
        text_.refuse_at(line_,
                        "a symmetric matrix lists one side of its diagonal, and this has both");
      }
      lower = row > column;
      add(column, row, mirror_ * value);
    }
  }

  // Entries run down the columns, from the diagonal (or below it, if skew) where there is symmetry.
  void read_array() {
    std::vector<Column>& columns = table_.columns;
    for (Index column = 0, entry = 0; column < columns_; ++column) {
      columns.push_back({.name = std::to_string(column + 1)});
      for (Index row = 0; row < rows_; ++row) {
        const bool listed = mirror_ == 0 || row > column || (row == column && mirror_ > 0);
        if (listed) advance_to_entry(entry++);
        columns[column].numbers.push_back(listed          ? take_value()
                                          : row == column ? 0
                                                          : mirror_ * columns[row].numbers[column]);
      }
    }
  }

  const FileText& text_;
  const char* line_;
  const char* next_;
  std::string_view rest_;  // Of the line.
  bool dense_ = false;
  bool pattern_ = false;
  int mirror_ = 0;  // The factor from an entry to its mirror image.
  Index rows_ = 0;
  Index columns_ = 0;
  Index entries_ = 0;
  Table table_;
};

}  // namespace

bool is_matrix_market(const FileText& text) {
  return lowered(text.view().substr(0, kBanner.size())) == kBanner;
}

Table fill_from_matrix_market(const FileText& text) { return MatrixMarket(text).read(); }

}  // namespace tare::detail
