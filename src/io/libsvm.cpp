#include <algorithm>
#include <utility>

#include "io/readers.hpp"
#include "io/values.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

constexpr Index kPieceBytes = 256 << 10;
constexpr std::int32_t kLargestIndex = std::numeric_limits<std::int32_t>::max() - 1;

enum class Labels { single, lists };

std::string_view without_comment(const FileText& text, const char* line) {
  const std::string_view whole = text.line(line);
  return whole.substr(0, whole.find('#'));
}

using RowEntries = std::vector<std::pair<std::int32_t, float>>;

// Sorts the entries [first, last) by column. `entries` is scratch.
void sort_entries(SparseMatrix& matrix, Index first, Index last, RowEntries& entries) {
  entries.resize(last - first);
  for (Index at = first; at < last; ++at)
    entries[at - first] = {matrix.columns[at], matrix.values[at]};
  std::ranges::sort(entries);
  for (Index at = first; at < last; ++at)
    std::tie(matrix.columns[at], matrix.values[at]) = entries[at - first];
}

// The rows of one piece of the file.
class Piece {
 public:
  Piece(const FileText& text, Labels kind) : text_(&text), kind_(kind) {}

  void read(const char* begin, const char* end) {
    for (line_ = begin; line_ != end; line_ = text_->next_line(line_)) {
      read_row(without_comment(*text_, line_));
    }
  }

  SparseMatrix features;
  SparseMatrix label_lists;
  std::vector<float> labels;
  std::vector<std::int64_t> queries;
  const char* first_unlabelled = nullptr;
  const char* first_without_query = nullptr;

 private:
  void read_row(std::string_view rest) {
    std::string_view word = take_word(rest);
    if (word.empty()) return;
    const bool has_label = word.find(':') == std::string_view::npos;
    if (!has_label && first_unlabelled == nullptr) first_unlabelled = line_;
    if (has_label) {
      read_label(word);
      while (word.ends_with(',') && kind_ == Labels::lists) read_label(word = take_word(rest));
      word = take_word(rest);
    }
    if (kind_ == Labels::lists) end_row(label_lists, "label");

    if (word.starts_with("qid:")) {
      const auto query = parse_integer<std::int64_t>(word.substr(4));
      if (!query) text_->refuse_at(line_, "{} is not qid: and a whole number", shown(word));
      queries.push_back(*query);
      word = take_word(rest);
    } else if (first_without_query == nullptr) {
      first_without_query = line_;
    }
    for (; !word.empty(); word = take_word(rest)) {
      const std::size_t colon = std::ranges::find(word, ':') - word.begin();
      if (colon == word.size()) text_->refuse_at(line_, "{} is not index:value", shown(word));
      if (word.find(':', colon + 1) != std::string_view::npos) {
        text_->refuse_at(line_, "{} is libffm's field:index:value; drop the fields to get libsvm",
                         shown(word));
      }
      features.columns.push_back(index_of(word.substr(0, colon), "feature index"));
      features.values.push_back(number_of(word.substr(colon + 1), "feature value"));
    }
    end_row(features, "feature");
  }

  void read_label(std::string_view word) {
    if (kind_ == Labels::single) return labels.push_back(number_of(word, "label"));
    while (!word.empty()) {
      const std::string_view label = word.substr(0, word.find(','));
      label_lists.columns.push_back(index_of(label, "label"));
      label_lists.values.push_back(1);
      word.remove_prefix(std::min(label.size() + 1, word.size()));
    }
  }

  std::int32_t index_of(std::string_view word, std::string_view what) const {
    const auto index = parse_integer<std::int32_t>(word);
    if (index && *index >= 0 && *index <= kLargestIndex) return *index;
    text_->refuse_at(line_, "the {} {} is not a whole number from 0 to {}", what, shown(word),
                     kLargestIndex);
  }

  float number_of(std::string_view word, std::string_view what) const {
    const double number = parse_number(word);
    if (fits_float(number)) return static_cast<float>(number);
    text_->refuse_at(line_, "the {} {} is {}", what, shown(word),
                     std::isnan(number) ? "not a number" : "too large");
  }

  void end_row(SparseMatrix& matrix, std::string_view what) {
    const Index first = matrix.offsets.back();
    const Index last = std::ssize(matrix.columns);
    matrix.offsets.push_back(last);
    if (first == last) return;
    const auto row = std::span(matrix.columns).subspan(first);
    if (std::ranges::adjacent_find(row, std::greater_equal()) != row.end()) {
      sort_entries(matrix, first, last, scratch_);
      const auto twice = std::ranges::adjacent_find(row);
      if (twice != row.end()) text_->refuse_at(line_, "{} {} is given twice", what, *twice);
    }
    matrix.column_count = std::max(matrix.column_count, matrix.columns.back() + 1);
  }

  const FileText* text_;
  Labels kind_;
  const char* line_ = nullptr;
  RowEntries scratch_;
};

// The Extreme Classification Repository starts a file with its rows, features and labels.
bool is_size_line(std::string_view line) {
  int numbers = 0;
  while (parse_integer<Index>(take_word(line))) ++numbers;
  return numbers == 3 && trimmed(line).empty();
}

std::vector<Piece> read_pieces(const FileText& text, Labels kind) {
  text.team().require_alone("reading a libsvm file");
  std::vector<const char*> cuts = {text.begin()};
  if (kind == Labels::lists && is_size_line(without_comment(text, cuts[0]))) {
    cuts[0] = text.next_line(cuts[0]);
  }
  while (cuts.back() != text.end()) {
    cuts.push_back(text.next_line(cuts.back() + std::min(kPieceBytes, text.end() - cuts.back())));
  }
  // Each entry is held twice while the pieces are joined.
  text.require_memory(16.0 * static_cast<double>(std::ranges::count(text.view(), ':')));
  std::vector<Piece> pieces(cuts.size() - 1, Piece(text, kind));
  kernels::parallel_tasks(text.threads(), std::ssize(pieces), [&](Index at, int /*worker*/) {
    Piece piece(text, kind);
    piece.read(cuts[at], cuts[at + 1]);
    pieces[at] = std::move(piece);
  });
  require(std::ranges::any_of(pieces, [](const Piece& piece) { return piece.features.rows() > 0; }),
          "{} is empty", text.name());
  return pieces;
}

SparseMatrix join(const std::vector<Piece>& pieces, SparseMatrix Piece::* member) {
  SparseMatrix whole;
  std::size_t entries = 0;
  for (const Piece& piece : pieces) entries += (piece.*member).columns.size();
  whole.columns.reserve(entries);
  whole.values.reserve(entries);
  for (const Piece& piece : pieces) {
    const SparseMatrix& part = piece.*member;
    const Index before = whole.offsets.back();
    for (Index row = 1; row <= part.rows(); ++row)
      whole.offsets.push_back(before + part.offsets[row]);
    whole.columns.insert(whole.columns.end(), part.columns.begin(), part.columns.end());
    whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
    whole.column_count = std::max(whole.column_count, part.column_count);
  }
  return whole;
}

}  // namespace

bool looks_like_libsvm(const FileText& text) {
  constexpr int kRowsToTry = 100;
  const auto is_pair = [](std::string_view word) {
    const std::size_t colon = word.find(':');
    const bool is_clock = word.size() >= 8 && colon == 2 && word[5] == ':' && is_digit(word[7]);
    return colon != std::string_view::npos && parse_integer<Index>(word.substr(0, colon)) &&
           word.find("::") == std::string_view::npos && !is_clock &&
           !std::isnan(parse_number(word.substr(word.rfind(':') + 1)));
  };
  const char* line = text.begin();
  for (int rows = 0; rows < kRowsToTry && line != text.end(); line = text.next_line(line)) {
    std::string_view rest = without_comment(text, line);
    if (trimmed(rest).empty() || (rows++ == 0 && is_size_line(rest))) continue;
    const std::string_view first = take_word(rest);
    const bool label = first.find_first_not_of("0123456789+-.,eE") == std::string_view::npos;
    const bool list = first.find_first_not_of("0123456789,") == std::string_view::npos;
    const bool number = label && (list || !std::isnan(parse_number(first)));
    // A label that is a word is refused, but as libsvm.
    const bool word = first.find_first_of(",;|\"") == std::string_view::npos &&
                      (std::ranges::any_of(first, is_letter) || is_missing(first));
    if (!is_pair(first) && !number && !word) return false;
    const std::string_view second = take_word(rest);
    const std::string_view third = take_word(rest);
    if (!number && !is_pair(first) && !third.empty() && !is_pair(third)) return false;
    if (is_pair(second) || second.starts_with("qid:")) return true;
    if (!second.empty() || is_pair(first) || !number) return second.empty() && is_pair(first);
  }
  return false;
}

LibsvmRows parse_libsvm(const FileText& text) {
  const std::vector<Piece> pieces = read_pieces(text, Labels::single);
  LibsvmRows rows{join(pieces, &Piece::features)};
  for (const Piece& piece : pieces) {
    rows.labels.insert(rows.labels.end(), piece.labels.begin(), piece.labels.end());
    rows.queries.insert(rows.queries.end(), piece.queries.begin(), piece.queries.end());
  }
  const auto require_on_all = [&](bool any, const char* without, std::string_view what) {
    if (any && without != nullptr)
      text.refuse_at(without, "the row has no {}, though other rows do", what);
  };
  for (const Piece& piece : pieces) {
    require_on_all(!rows.labels.empty(), piece.first_unlabelled, "label");
    require_on_all(!rows.queries.empty(), piece.first_without_query, "qid");
  }
  return rows;
}

LibsvmRows libsvm_of(const FileText& text, Table table, const Ids& only) {
  text.team().require_alone("reading a table as libsvm rows");
  const Column* label = table.find(text.options().label_column);
  require(label != nullptr, "{} has no column {} for `label_column`", text.name(),
          shown(text.options().label_column));
  const auto is_feature = [&](const Column& column) {
    return !column.is_index && &column != label;
  };
  const auto is_wanted = [&](const Column& column) { return only.find(column.name) != kUnknown; };
  // Without a header, the columns are called by their places.
  bool named = false;
  bool narrows = false;
  for (std::size_t place = 0; place < table.columns.size(); ++place) {
    const Column& column = table.columns[place];
    named |= is_feature(column) && column.name != std::to_string(place + 1);
    narrows |= is_feature(column) && is_wanted(column);
  }
  LibsvmRows rows{.label_name = label->name};
  std::vector<std::string> others;
  for (Column& column : table.columns) {
    if (named && narrows && is_feature(column) && !is_wanted(column)) {
      others.push_back(column.name);
      column.is_index = true;
    }
    if (is_feature(column)) rows.column_names.add(column.name);
  }
  if (!others.empty()) {
    text.warn(fmt::format(
        "{}: the training rows lacked {} of its columns, such as {}, which are left out",
        text.name(), others.size(), shown(others.front())));
  }
  SparseMatrix& features = rows.features;
  for (Index row = 0; row < table.rows(); ++row) {
    features.column_count = 0;
    for (const Column& column : table.columns) {
      if (column.is_index) continue;
      require(column.type == ColumnType::number && fits_float(column.numbers[row]),
              "{}: row {} has no number in the column {}", text.name(), row + 1, column.name);
      const auto value = static_cast<float>(column.numbers[row]);
      if (&column == label) {
        rows.labels.push_back(value);
      } else if (const std::int32_t feature = features.column_count++; value != 0) {
        features.columns.push_back(feature);
        features.values.push_back(value);
      }
    }
    features.offsets.push_back(std::ssize(features.columns));
  }
  if (!named || rows.column_names.size() != features.column_count) rows.column_names = {};
  rows.order_columns(only, text.name());
  return rows;
}

MultilabelRows parse_multilabel(const FileText& text) {
  const std::vector<Piece> pieces = read_pieces(text, Labels::lists);
  return {join(pieces, &Piece::features), join(pieces, &Piece::label_lists)};
}

}  // namespace tare::detail

namespace tare {

void LibsvmRows::order_columns(const Ids& names, std::string_view what) {
  if (names.empty() || column_names.empty() || names == column_names) return;
  for (std::int32_t i = 0; i < names.size(); ++i) {
    detail::require(column_names.find(names.name(i)) != kUnknown,
                    "{} lacks the column {}, which the training rows had", what, names.name(i));
  }
  Ids ordered = names;
  std::vector<std::int32_t> places(column_names.size());
  for (std::int32_t i = 0; i < column_names.size(); ++i) {
    places[i] = ordered.add(column_names.name(i));
  }
  for (std::int32_t& column : features.columns) column = places.at(column);
  detail::RowEntries scratch;
  for (std::int64_t row = 0; row < features.rows(); ++row) {
    detail::sort_entries(features, features.offsets[row], features.offsets[row + 1], scratch);
  }
  column_names = std::move(ordered);
}

}  // namespace tare
