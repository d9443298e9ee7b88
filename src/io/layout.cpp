#include "io/layout.hpp"

#include <map>

#include "data/columns.hpp"
#include "io/log_columns.hpp"
#include "io/row_reader.hpp"
#include "io/values.hpp"

namespace tare::detail {
namespace {

// R's write.table starts each row with its name, and gives the header no cell for that. Without
// quotes, only rows numbered from 1 tell this from a header that lacks a name.
void make_room_for_row_names(std::vector<SampleRow>& rows) {
  SampleRow& header = rows[0];
  const SampleRows below = SampleRows(rows).subspan(1);
  const bool quoted = *header.start == '"';
  Index number = 0;
  const auto is_named = [&](const SampleRow& row) {
    const bool named = quoted ? *row.start == '"' : parse_integer<Index>(row.cells[0]) == ++number;
    return named && row.filled == header.size() + 1 && row.size() == row.filled;
  };
  if (below.size() < (quoted ? 1 : 2) || std::ranges::any_of(header.cells, is_value) ||
      !std::ranges::all_of(below, is_named)) {
    return;
  }
  const bool may_be_title =
      header.size() == 1 && !(quoted && parse_integer<Index>(below[0].cells[0]));
  if (may_be_title) return;
  header.cells.emplace(header.cells.begin());
  ++header.filled;
}

bool is_typed(std::string_view cell) {
  return is_value(cell) || plain_level(cell) == "true" || plain_level(cell) == "false";
}

// Whether the cell ends with a word that names columns and is seldom data, as "Age_Group2" does.
bool is_usual_name(std::string_view cell) {
  constexpr std::string_view kWords =
      " id name label title type kind group class category level status segment genre genres tag "
      "tags user item brand color colour size sex gender age race ethnicity religion occupation "
      "income region "
      "country state city town language person friend follower node ";
  const std::string name = lowered(cell.substr(0, cell.find_last_not_of("0123456789_") + 1));
  return kWords.find(' ' + name.substr(name.find_last_of("_.") + 1) + ' ') != kWords.npos;
}

// How a row compares with the rows below it. Dates and truth values count as numbers.
struct Contrast {
  Index words = 0;       // Its words above columns of numbers.
  Index numbers = 0;     // Its numbers.
  bool counting = true;  // Whether each of those is one more than the last, as in 2019, 2020.
  double last = kNoValue;
  bool tops_text = false;  // Whether one of them is above a column of text.
  bool recurs = false;     // Whether one of its cells is found again in a column of text.
  bool blends = false;     // Whether one is a code like those below, as u1 is above u2.
  double chance = 1;       // That a row of data would stand out so from the text below.
  bool names_log = false;
  std::string word;

  Contrast(const SampleRow& row, SampleRows below) {
    names_log = find_role(row.cells, user_role) && find_role(row.cells, item_role);
    for (Index column = 0; column < row.size(); ++column) {
      const std::string& cell = row.cells[column];
      blends |= !cell.empty() && is_missing(cell);
      if (is_missing(cell)) continue;
      std::map<std::string_view, Index> counts;
      Index lead = 0;  // Of numbers over words.
      for (const SampleRow& other : below) {
        if (column >= other.size() || is_missing(other.cells[column])) continue;
        lead += is_typed(other.cells[column]) ? 1 : -1;
        ++counts[other.cells[column]];
      }
      if (is_typed(cell)) {
        const double value = parse_number(cell);
        counting = (numbers++ == 0 || value == last + 1) && counting;
        last = value;
        tops_text |= lead < 0;
      } else if (lead <= 0) {
        compare_text(cell, counts);
      } else if (words++ == 0) {
        word = cell;
      }
    }
  }

  bool is_clearly_header() const { return numbers == 0 && (names_log || (words > 0 && !recurs)); }

 private:
  // Of n + 1 rows of data, the first is the one with a trait of its own once in n + 1 times. It has
  // a level of its own as often as the others do (Good 1953).
  void compare_text(std::string_view cell, const std::map<std::string_view, Index>& counts) {
    using Traits = std::array<std::size_t, 3>;
    const auto traits_of = [](std::string_view text) {
      return Traits{std::ranges::any_of(text, is_digit), text.size(),
                    text[0] >= 'A' && text[0] <= 'Z'};
    };
    recurs |= counts.contains(cell);
    if (counts.empty()) return;
    const Traits own = traits_of(cell);
    const Traits usual = traits_of(counts.begin()->first);
    std::array shared = {true, true, true};
    double rows = 1;
    double lone = 1;
    bool starts_alike = false;
    const std::string_view stem = cell.substr(0, cell.find_first_of("0123456789"));
    for (const auto& [level, count] : counts) {
      rows += static_cast<double>(count);
      lone += count == 1 ? 1 : 0;
      starts_alike |= level.starts_with(level.size() == cell.size() ? stem.substr(0, 1) : stem);
      const Traits traits = traits_of(level);
      for (std::size_t at = 0; at < own.size(); ++at) shared[at] &= traits[at] == usual[at];
    }
    chance *= lone / rows;
    for (std::size_t at = 0; at < own.size(); ++at)
      chance /= shared[at] && own[at] != usual[at] ? rows : 1;
    blends |= own[0] == 1 && usual[0] == 1 && starts_alike;
  }
};

class Detector {
 public:
  Detector(const FileText& text, Kind kind)
      : text_(text), options_(text.options()), layout_{.kind = kind} {}

  Layout detect() && {
    const char* top = skip_preamble();
    const std::string_view rest(top, text_.end());
    require(!rest.starts_with("{\"") && !rest.starts_with("[{\""), "{} is JSON; save it as CSV",
            text_.name());
    const std::string_view second = trimmed(text_.line(text_.next_line(top)));
    const bool ruled = second.find("---") != second.npos &&
                       second.find_first_of("|+") != second.npos &&
                       second.find_first_not_of("-+|: ") == second.npos;
    require(!rest.starts_with("```") && !ruled,
            "{} has a Markdown fence, or a rule under its header; keep only the rows",
            text_.name());
    if (layout_.separator.empty()) detect_separator(text_, top, layout_);
    std::vector<SampleRow> sample = read_sample(text_, top, layout_.separator);
    require(!sample.empty(), "{} is empty", text_.name());
    if (options_.header != false) make_room_for_row_names(sample);
    const bool may_have_titles = !options_.skip_lines && layout_.kind != Kind::ids;
    const SampleRows titles(sample.data(), may_have_titles ? count_titles(sample) : 0);
    SampleRows rows = SampleRows(sample).subspan(titles.size());

    layout_.has_header = options_.header ? *options_.header : is_header(rows[0], rows.subspan(1));
    // A column counts if it has a name or a cell, so that trailing separators add none.
    Index width = rows[0].filled;
    for (const SampleRow& row : rows) width = std::max(width, std::min(row.filled, rows[0].size()));
    layout_.body = layout_.has_header ? rows[0].next : rows[0].start;
    layout_.end = top + (rest.find_last_not_of(" \t\r\n" + layout_.separator) + 1);
    if (layout_.has_header) {
      layout_.names = rows[0].cells;
      rows = rows.subspan(1);
    } else {
      if (!options_.header) take_names_from_comment(width);
      check_titles_above_data(titles);
    }
    layout_.names.resize(width);
    layout_.finish_names();
    for (const SampleRow& row : rows) {
      if (row.size() >= width) layout_.sample.push_back(row.cells);
    }
    return std::move(layout_);
  }

 private:
  // Passes over comments, empty lines and Excel's "sep=;" line.
  const char* skip_preamble() {
    require(options_.separator.find_first_of("\"\r\n") == std::string::npos,
            "`separator` must not hold a quote or a line break");
    layout_.separator = options_.separator == "\\t" ? "\t" : options_.separator;
    for (const auto& [name, separator] : kSeparators) {
      if (name == options_.separator) layout_.separator = separator;
    }
    const char* at = text_.begin();
    for (Index line = 0; line < options_.skip_lines && at != text_.end(); ++line) {
      at = text_.next_line(at);
    }
    for (; !options_.skip_lines && at != text_.end(); at = text_.next_line(at)) {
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
  Index count_titles(SampleRows rows) const {
    constexpr Index kMostTitles = 30;
    const Index usual = usual_size(rows);
    const auto is_phrase = [&](const SampleRow& row) {
      if (row.size() == usual || is_value(row.cells[0])) return false;
      return row.size() == 1 || row.cells[0].starts_with('#') ||
             (layout_.separator == kBlanks && row.size() > usual);
    };
    Index titles = 0;
    while (titles + 1 < std::ssize(rows) && is_phrase(rows[titles])) ++titles;
    const Index searched = options_.header == false ? 0 : std::min(std::ssize(rows), kMostTitles);
    for (Index at = titles; at < searched; ++at) {
      const SampleRow& row = rows[at];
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
    return titles;
  }

  void check_titles_above_data(SampleRows titles) {
    for (const SampleRow& title : titles) {
      if (title.cells[0].starts_with('#') || title.cells[0].find(' ') != std::string::npos)
        continue;
      doubt(title, "this is a title or a damaged row; mend it, or pass over it with `skip_lines`");
    }
  }

  bool is_header(const SampleRow& row, SampleRows below) {
    const Kind kind = layout_.kind;
    if (kind == Kind::ids) {
      return !below.empty() && ((row.cells[0].empty() && !below[0].cells[0].empty()) ||
                                names_ids(row.cells) || (row.cells[0] == "x" && *row.start == '"'));
    }
    const Contrast contrast(row, below);
    if (contrast.is_clearly_header() || contrast.names_log) return true;
    if (contrast.words > 0) {
      // As data, the row would put a word among numbers. Only ids may be so mixed.
      const bool years = contrast.numbers > 1 && contrast.counting;
      const bool header = !contrast.recurs && (contrast.words > contrast.numbers || years);
      if (header && !holds_pairs(kind)) return true;
      return doubt(row, fmt::format("{} is not a number, and the rest of its row looks like data; "
                                    "mend it, or give `header=true` or `header=false`",
                                    shown(contrast.word)));
    }
    if (contrast.numbers > 0) return is_header_of_numbers(row, below, contrast);
    if (contrast.recurs) {
      // Files that are joined repeat their header whole.
      std::vector<SampleRow> others(below.begin(), below.end());
      std::erase_if(others, [&](const SampleRow& other) { return other.cells == row.cells; });
      const Contrast rest(row, others);
      return row.size() > 1 && !others.empty() && !rest.recurs && !rest.blends && doubt(row);
    }
    const auto is_named = [&](Role role) { return find_role(row.cells, role, kind).has_value(); };
    if (std::ranges::any_of(kRoles, is_named)) return true;
    if (below.empty()) return !holds_pairs(kind);
    const auto shares_node = [&](const SampleRow& edge) {
      return std::ranges::find_first_of(edge.cells, row.cells) != edge.cells.end();
    };
    if (kind == Kind::edges && !row.cells[0].empty() && std::ranges::any_of(below, shares_node))
      return false;
    if (row.cells[0].empty() && parse_integer<Index>(below[0].cells[0])) return true;
    // One usual name is enough if the row also stands out, unless the data has such words too.
    const auto names_in = [](const SampleRow& other) {
      return std::ranges::count_if(other.cells, is_usual_name);
    };
    const bool usual = names_in(row) >= (contrast.chance < 1 ? 1 : row.size()) &&
                       std::ranges::none_of(below, names_in);
    return !contrast.blends && (usual || contrast.chance < kRare || doubt(row));
  }

  // pandas numbers the columns that have no names from 0, and a spreadsheet may have one a year.
  bool is_header_of_numbers(const SampleRow& row, SampleRows below, const Contrast& contrast) {
    if (!contrast.counting || below.empty()) return false;
    const bool indexed = row.cells[0].empty();
    const bool years = contrast.numbers > 1 && contrast.last > 1900 && contrast.last < 2100;
    if (years && layout_.kind == Kind::table) return doubt(row);
    const bool from_zero =
        row.cells[indexed ? 1 : 0] == "0" && contrast.numbers == row.filled - (indexed ? 1 : 0);
    if (!from_zero || comment_ != nullptr || layout_.separator == kBlanks) return false;
    const bool may_lack_a_cell = layout_.kind == Kind::table && contrast.numbers == 1;
    if (contrast.tops_text || (indexed && (!may_lack_a_cell || below[0].cells[0] == "0")))
      return true;
    if (layout_.kind == Kind::edges && row.filled == 2) {
      const auto has = [&](const std::vector<std::string>& edge) {
        return std::ranges::count(below, edge, &SampleRow::cells) > 0;
      };
      // Only as the reverse of an edge below is it sure to join no nodes that the file keeps apart.
      if (has({"1", "0"}) && !has({"0", "1"})) return false;
      return doubt(row,
                   "0,1 may be an edge, or pandas' names for the columns; start the file with the "
                   "header source,target, or give `header=true` or `header=false`");
    }
    // Weights are counted against their rows, which shows whether a first 0 is one of them.
    return layout_.kind != Kind::weights && doubt(row);
  }

  bool doubt(const SampleRow& row,
             std::string_view readings =
                 "this row may name the columns or be data; give `header=true` or `header=false`") {
    if (layout_.doubt.empty())
      layout_.doubt = fmt::format("{}: {}", text_.place(row.start), readings);
    return false;
  }

  // NumPy, for one, writes its header as a comment.
  void take_names_from_comment(Index width) {
    if (comment_ == nullptr) return;
    for (const std::string_view separator : {std::string_view(layout_.separator), {","}, kBlanks}) {
      SampleRow row(text_, comment_, separator);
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
      layout_.doubt.clear();
      return;
    }
  }

  static constexpr double kRare = 0.02;

  const FileText& text_;
  const ReadOptions& options_;
  const char* comment_ = nullptr;  // The text of the last comment above the rows.
  Layout layout_;
};

}  // namespace

// A name that repeats is numbered, as pandas does it.
void Layout::finish_names() {
  std::map<std::string, int> uses;
  for (int column = 0; column < width(); ++column) {
    std::string& name = names[column];
    const bool index = name.empty() ? column == 0 : name.starts_with("Unnamed: 0");
    if (has_header && index && column == index_columns && column + 1 < width()) ++index_columns;
    name = name.empty() ? std::to_string(column + 1) : std::string(trimmed(name));
    if (const int earlier = uses[name]++; earlier > 0) name += fmt::format(".{}", earlier);
  }
}

bool Layout::counts_rows_from(Index first) const {
  return sample.size() > 1 && std::ranges::all_of(sample, [&](const std::vector<std::string>& row) {
           return parse_integer<Index>(row[0]) == first++;
         });
}

Layout detect_layout(const FileText& text, Kind kind) { return Detector(text, kind).detect(); }

}  // namespace tare::detail
