#include "io/layout.hpp"

#include <map>
#include <span>

#include "io/column_names.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

constexpr Index kSampleRows = 1000;
constexpr Index kSampleBytes = 128 << 10;
constexpr Index kMostTitleRows = 30;

struct Row {
  const char* start = nullptr;
  const char* next = nullptr;
  std::vector<std::string> cells;
  Index filled = 0;  // The cells up to the last that is not empty.

  Index size() const { return std::ssize(cells); }
};

using Rows = std::span<const Row>;

Row read_row(const FileText& text, const char* at, std::string_view separator) {
  require_row_fits(text, text.line(at));
  RowReader reader(text.end(), separator);
  std::vector<std::string_view> cells;
  Row row{at, reader.read(at, cells)};
  if (std::ssize(cells) > kMostColumns) {
    text.refuse_at(at, "there are {} columns, and the limit is {}", cells.size(), kMostColumns);
  }
  row.cells.assign(cells.begin(), cells.end());
  row.filled = row.size();
  while (row.filled > 0 && cells[row.filled - 1].empty()) --row.filled;
  return row;
}

// The first rows that are not empty.
std::vector<Row> read_sample(const FileText& text, const char* top, std::string_view separator) {
  std::vector<Row> rows;
  for (const char* at = top; at != text.end() && std::ssize(rows) < kSampleRows;) {
    const Index allowed = std::ssize(rows) > kMostTitleRows ? kSampleBytes : 32 * kSampleBytes;
    if (rows.size() >= 2 && at - top > allowed) break;
    Row row = read_row(text, at, separator);
    at = row.next;
    if (row.filled > 0) rows.push_back(std::move(row));
  }
  return rows;
}

// The commonest number of cells in a row. A tie goes to the earliest that is more than 1.
Index usual_size(Rows rows) {
  std::map<Index, Index> counts;
  for (const Row& row : rows) ++counts[row.size()];
  Index usual = 1;
  for (const Row& row : rows) {
    if (counts[row.size()] + (usual == 1 ? 1 : 0) > counts[usual]) usual = row.size();
  }
  return usual;
}

// How well a separator cuts the rows.
struct Fit {
  double regular = 0;  // The share of rows that have the usual number of cells.
  double values = 0;   // The share of those rows' cells that are numbers or dates.
  Index size = 1;

  explicit Fit(Rows rows) : size(usual_size(rows)) {
    for (const Row& row : rows) {
      if (row.size() != size) continue;
      ++regular;
      values += static_cast<double>(std::ranges::count_if(row.cells, is_value));
    }
    values /= std::max(regular * static_cast<double>(size), 1.0);
    regular /= std::max(static_cast<double>(rows.size()), 1.0);
  }

  double score() const { return size == 1 ? 0 : regular * (1 + values); }
};

std::string detect_separator(const FileText& text, const char* top) {
  std::string_view best = kNoSeparator;
  Fit best_fit({});
  bool first_row_is_cut = false;
  // The rarer a separator is inside cells, the earlier it is here, and a tie goes to the earlier.
  for (const std::string_view separator : {"\t", "::", ";", "|", ",", " "}) {
    const std::vector<Row> rows = read_sample(text, top, separator);
    const Fit fit(rows);
    const bool blanks = separator == kBlanks;  // These occur in any text, so they must win clearly.
    if (fit.score() <= best_fit.score() * (blanks ? 1.4 : 1)) continue;
    best = separator;
    best_fit = fit;
    first_row_is_cut = rows[0].size() > 1;
  }
  if (first_row_is_cut || best == kNoSeparator) return std::string(best);

  // The first row is a title, or else the header of one column with cells like "1,5" or "New York".
  const std::vector<Row> lines = read_sample(text, top, kNoSeparator);
  const bool one_column =
      Fit(Rows(lines).subspan(std::min<std::size_t>(1, lines.size()))).values > 0.9 ||
      (best == kBlanks && best_fit.values == 0);
  return std::string(one_column ? kNoSeparator : best);
}

// R's write.table starts each row with its name, and gives the header no cell for that. Without
// quotes, only rows numbered from 1 tell this from a header that lacks a name.
bool make_room_for_row_names(std::vector<Row>& rows) {
  Row& header = rows[0];
  const Rows below = Rows(rows).subspan(1);
  const bool quoted = *header.start == '"';
  Index number = 0;
  const auto is_named = [&](const Row& row) {
    const bool named = quoted ? *row.start == '"' : parse_integer<Index>(row.cells[0]) == ++number;
    return named && row.filled == header.size() + 1 && row.size() == row.filled;
  };
  if (below.size() < (quoted ? 1 : 2) || std::ranges::any_of(header.cells, is_value) ||
      !std::ranges::all_of(below, is_named)) {
    return false;
  }
  const bool may_be_title =
      header.size() == 1 && !(quoted && parse_integer<Index>(below[0].cells[0]));
  if (may_be_title) return false;
  header.cells.emplace(header.cells.begin());
  ++header.filled;
  return true;
}

// How a row compares with the rows below it.
struct Contrast {
  Index words = 0;       // Its words above columns of numbers.
  Index numbers = 0;     // Its numbers above columns of numbers.
  bool counting = true;  // Whether each of those is one more than the last, as in 2019, 2020.
  bool recurs = false;   // Whether one of its cells is found again in a column of text.
  bool names_log = false;
  std::string word;

  Contrast(const Row& row, Rows below) {
    names_log = find_role(row.cells, user_role) && find_role(row.cells, item_role);
    double previous = kNoValue;
    for (Index column = 0; column < row.size(); ++column) {
      const std::string& cell = row.cells[column];
      if (is_missing(cell)) continue;
      Index lead = 0;  // Of values over words.
      Index repeats = 0;
      for (const Row& other : below) {
        if (column >= other.size() || is_missing(other.cells[column])) continue;
        lead += is_value(other.cells[column]) ? 1 : -1;
        repeats += other.cells[column] == cell ? 1 : 0;
      }
      if (is_value(cell)) {
        const double value = parse_number(cell);
        counting = counting && (numbers == 0 || value == previous + 1);
        previous = value;
        ++numbers;
      } else if (lead <= 0) {
        recurs = recurs || repeats > 0;
      } else if (words++ == 0) {
        word = cell;
      }
    }
  }

  bool is_clearly_header() const { return numbers == 0 && (names_log || (words > 0 && !recurs)); }
};

class Detector {
 public:
  Detector(const FileText& text, InDoubt in_doubt)
      : text_(text), options_(text.options()), in_doubt_(in_doubt) {}

  Layout detect() && {
    const char* top = skip_preamble();
    const std::string_view rest(top, text_.end());
    require(!rest.starts_with("{\"") && !rest.starts_with("[{\""), "{} is JSON; save it as CSV",
            text_.name());
    if (layout_.separator.empty()) layout_.separator = detect_separator(text_, top);
    std::vector<Row> sample = read_sample(text_, top, layout_.separator);
    require(!sample.empty(), "{} is empty", text_.name());
    if (options_.header.value_or(true) && make_room_for_row_names(sample) &&
        *sample[0].start != '"') {
      warn(sample[0],
           "the header is one name short, so the first column is taken to number the rows");
    }
    Rows rows = sample;
    if (!options_.skip_lines) rows = skip_titles(rows);

    layout_.has_header = options_.header ? *options_.header : is_header(rows[0], rows.subspan(1));
    // A column counts if it has a name or a cell, so that trailing separators add none.
    Index width = rows[0].filled;
    for (const Row& row : rows) width = std::max(width, std::min(row.filled, rows[0].size()));
    if (layout_.has_header) {
      layout_.names = rows[0].cells;
      layout_.body = rows[0].next;
      rows = rows.subspan(1);
    } else {
      layout_.body = rows[0].start;
      if (!options_.header) take_names_from_comment(width);
    }
    layout_.names.resize(width);
    finish_names();
    for (const Row& row : rows) {
      if (row.size() >= width) layout_.sample.push_back(row.cells);
    }
    return std::move(layout_);
  }

 private:
  // Passes over comments, empty lines and Excel's "sep=;" line.
  const char* skip_preamble() {
    layout_.separator = options_.separator;
    require(layout_.separator.find_first_of("\"\r\n") == std::string::npos,
            "--separator must not hold a quote or a line break");
    const char* at = text_.begin();
    if (options_.skip_lines) {
      require(*options_.skip_lines >= 0, "--skip-lines must not be negative");
      for (Index line = 0; line < *options_.skip_lines && at != text_.end(); ++line) {
        at = text_.next_line(at);
      }
      return at;
    }
    for (; at != text_.end(); at = text_.next_line(at)) {
      const std::string_view whole = text_.line(at);
      const std::string_view line = trimmed(whole);
      if (line.starts_with("# ") || line.starts_with("% ") || line == "#" || line == "%") {
        comment_ = line.data() + 1;
      } else if (whole.starts_with("sep=") && line.size() <= 5 && whole.size() > 5) {
        if (layout_.separator.empty() && whole[4] != '\r') layout_.separator = whole[4];
      } else if (!line.empty()) {
        break;
      }
    }
    return at;
  }

  // Titles are the short rows of words above a header. With no header, only a comment or a lone
  // phrase is one, since any other short row may be damaged data.
  Rows skip_titles(Rows rows) {
    const Index usual = usual_size(rows);

    const auto is_phrase = [&](const Row& row) {
      if (row.size() == usual || is_value(row.cells[0])) return false;
      return row.size() == 1 || row.cells[0].starts_with('#') ||
             (layout_.separator == kBlanks && row.size() > usual);
    };
    Index titles = 0;
    while (titles + 1 < std::ssize(rows) && is_phrase(rows[titles])) ++titles;
    const bool header_is_possible = options_.header.value_or(true);
    for (Index at = titles; header_is_possible && at < std::min(std::ssize(rows), kMostTitleRows);
         ++at) {
      const Row& row = rows[at];
      if (row.size() == usual || row.filled == usual) {
        const Contrast contrast(row, rows.subspan(at + 1));
        if (contrast.is_clearly_header() && (row.filled > 1 || usual == 1)) titles = at;
        // In one column, only a space tells a title from a header that has a bad cell below it.
        const bool may_be_title =
            usual == 1 ? row.cells[0].find(' ') != std::string::npos && contrast.words > 0
                       : row.filled == 1;
        if (!may_be_title || contrast.numbers > 0) break;
      } else if (is_value(row.cells[0]) || Contrast(row, {}).names_log) {
        break;
      }
    }
    if (titles > 0) {
      warn(rows[titles],
           "the table starts here, and what is above is taken as a title; "
           "--skip-lines settles it");
    }
    return rows.subspan(titles);
  }

  bool is_header(const Row& row, Rows below) {
    const Contrast contrast(row, below);
    if (contrast.is_clearly_header() || contrast.names_log) return true;
    const bool numbered = contrast.numbers >= 3 && contrast.counting;
    if (contrast.words == 0 && contrast.numbers > 0) {
      // pandas numbers the columns that have no names, after an empty cell if it numbers the rows.
      const bool indexed = row.cells[0].empty() && row.cells[1] == "0" && contrast.counting &&
                           !below.empty() && below[0].cells[0] == "0";
      if (!indexed && !(numbered && (row.cells[0].empty() || row.cells[0] == "0"))) return false;
      return guess(row, row.cells[0].empty());
    }
    if (contrast.words == 0 && contrast.recurs) {
      // Files that are joined repeat their header whole.
      std::vector<Row> others(below.begin(), below.end());
      std::erase_if(others, [&](const Row& other) { return other.cells == row.cells; });
      return row.size() > 1 && !Contrast(row, others).recurs && guess(row, false);
    }
    if (contrast.words == 0) {
      const bool named = std::ranges::any_of(
          kRoles, [&](Role role) { return find_role(row.cells, role).has_value(); });
      return named || guess(row, in_doubt_ == InDoubt::header);
    }
    if (!contrast.recurs && (contrast.words > contrast.numbers || numbered))
      return guess(row, true);
    text_.refuse_at(row.start,
                    "{} is not a number, and the rest of its row looks like data; mend it, or give "
                    "--header if the row names the columns",
                    shown(contrast.word));
  }

  bool guess(const Row& row, bool header) {
    warn(row, header ? "this row is taken as the header; give --no-header if it is data"
                     : "this row is taken as data; give --header if it names the columns");
    return header;
  }

  // NumPy, for one, writes its header as a comment.
  void take_names_from_comment(Index width) {
    if (comment_ == nullptr) return;
    for (const std::string_view separator : {std::string_view(layout_.separator), {","}, kBlanks}) {
      Row row = read_row(text_, comment_, separator);
      if (row.filled != width || std::ranges::any_of(row.cells, is_value)) continue;
      // Between blanks, or under another separator, any comment of the right length would pass.
      const bool prose = separator == kBlanks || separator != layout_.separator || width == 1;
      const bool names_log = Contrast(row, {}).names_log;
      if (prose && !names_log) continue;
      // In "# of kids" and "% change", the sign starts a name and not a comment.
      const char sign = comment_[-1];
      if (!names_log && (sign == '%' || lowered(row.cells[0]).starts_with("of "))) {
        row.cells[0] = fmt::format("{} {}", sign, row.cells[0]);
      }
      layout_.names = std::move(row.cells);
      layout_.has_header = true;
      return;
    }
  }

  void finish_names() {
    std::map<std::string, int> uses;
    for (std::size_t column = 0; column < layout_.names.size(); ++column) {
      std::string& name = layout_.names[column];
      name = name.empty() ? std::to_string(column + 1) : std::string(trimmed(name));
      if (const int earlier = uses[name]++; earlier > 0) {
        const std::string renamed = fmt::format("{}.{}", name, earlier);
        layout_.warnings.push_back(fmt::format("{}: the name {} repeats, so column {} is called {}",
                                               text_.name(), shown(name), column + 1,
                                               shown(renamed)));
        name = renamed;
      }
    }
  }

  void warn(const Row& row, std::string_view message) {
    layout_.warnings.push_back(fmt::format("{}: {}", text_.place(row.start), message));
  }

  const FileText& text_;
  const ReadOptions& options_;
  InDoubt in_doubt_;
  const char* comment_ = nullptr;  // The text of the last comment above the rows.
  Layout layout_;
};

}  // namespace

Layout detect_layout(const FileText& text, InDoubt in_doubt) {
  return Detector(text, in_doubt).detect();
}

}  // namespace tare::detail
