#include <mutex>
#include <numeric>

#include "io/arrow_files.hpp"
#include "io/frame_columns.hpp"
#include "io/readers.hpp"
#include "io/table_file.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

// A cell as it is, unless a part of the file might not show how it is spelled.
std::string_view unambiguous(std::string_view cell, Spelling spelling, std::string& scratch) {
  if (spelling == Spelling::plain || is_missing(cell)) return cell;
  const double value = parse_value(cell, spelling);
  if (std::isnan(value) || (is_date(spelling) && cell.find('-') == 4)) return cell;
  return scratch = is_date(spelling) ? iso_time(moment_of(value)) : fmt::format("{}", value);
}

// The file's names, changed where they would not lead a reader to the same columns.
std::vector<std::string> self_explaining_names(const Layout& layout, const LogColumns& columns) {
  std::vector<std::string> names = layout.names;
  for (int column = 0; column < layout.width(); ++column) {
    if (is_value(names[column])) names[column] = "column_" + names[column];
  }
  for (const Role role : kRoles) {
    std::string own(kRoleNames[role]);
    if (columns[role] && find_role({&names[*columns[role]], 1}, role)) own = names[*columns[role]];
    if (columns[role]) names[*columns[role]].clear();
    while (const std::optional<int> rival = find_role(names, role)) names[*rival] += "_other";
    if (columns[role]) names[*columns[role]] = own;
  }
  return names;
}

// The rows of a log, as text.
struct SplitSource {
  RowBlocks& rows;
  bool is_typed;
  std::vector<Spelling> spellings = std::vector(rows.layout().width(), Spelling::plain);

  std::string_view cell(const BlockVisit& block, Index row, int at, std::string& scratch) const {
    return unambiguous(rows.cell(block, row, at, scratch), spellings[at], scratch);
  }
  bool lacks(std::string_view cell) const {
    return is_typed || rows.text().options().literal_na ? cell.empty() : is_missing(cell);
  }
};

void require_a_mark_a_row(const FileText& text, Index rows, const Split& split) {
  require(std::ssize(split.held_out) == rows, "there are {} marks for the {} rows of {}",
          split.held_out.size(), rows, text.name());
}

// What every cell of a column is.
struct CellKinds {
  bool integers = true;
  bool numbers = true;
  bool dates = true;
  bool utf8 = true;

  void add(std::string_view cell, bool is_id_in_text) {
    if (!spells_int64(cell)) {
      integers = integers && is_id_in_text && whole_number_of(cell);
      // Other digits alone are a code, as 007 is.
      numbers = numbers && !std::ranges::all_of(cell, is_digit) && !std::isnan(parse_number(cell));
      utf8 = utf8 && is_utf8(cell);
    }
    dates = dates && cell.find('-') == 4 && spells_date(cell);
  }
};

// The types that the columns' cells show. Both parts get the same.
void find_types(const SplitSource& source, const LogColumns& roles,
                std::vector<OutputColumn>& columns) {
  const auto is_id = [&](int at) { return at == roles[user_role] || at == roles[item_role]; };
  std::vector<CellKinds> kinds(columns.size());
  RowBlocks& rows = source.rows;
  for (const int at : find_columns(rows.layout().names, rows.text().options().text_columns)) {
    kinds[at] = {false, false, false};
  }
  std::mutex joining;
  rows.scan_blocks(0, rows.blocks(), [&](const BlockVisit& block) {
    std::string scratch;
    for (int at = 0; at < std::ssize(kinds); ++at) {
      CellKinds own;
      for (Index row = 0; row < rows.rows_in(block.number); ++row) {
        const std::string_view cell = source.cell(block, row, at, scratch);
        if (!source.lacks(cell)) own.add(cell, is_id(at) && !source.is_typed);
      }
      const std::scoped_lock lock(joining);
      CellKinds& all = kinds[at];
      all = {all.integers && own.integers, all.numbers && own.numbers, all.dates && own.dates,
             all.utf8 && own.utf8};
    }
  });
  for (int at = 0; at < std::ssize(kinds); ++at) {
    columns[at].type = kinds[at].integers                          ? OutputType::i64
                       : kinds[at].numbers && !is_id(at)           ? OutputType::f64
                       : kinds[at].dates && at == roles[time_role] ? OutputType::microseconds
                       : kinds[at].utf8                            ? OutputType::text
                                                                   : OutputType::bytes;
  }
}

void add_as(OutputType type, std::string_view cell, RowText& out) {
  if (type == OutputType::microseconds) {
    const Moment moment = moment_of(parse_date(cell, Spelling::day_first));
    return out.add_time(moment.seconds, moment.nanoseconds);
  }
  const bool is_number =
      type == OutputType::f64 || (type == OutputType::i64 && !spells_int64(cell));
  is_number ? out.add_number(parse_number(cell)) : out.add_text(cell);
}

// Writes the kept rows for `side` 0, and the held-out ones for 1.
void write_side(const SplitSource& source, const Split& split, int side) {
  RowBlocks& rows = source.rows;
  require_a_mark_a_row(rows.text(), rows.rows(), split);
  std::vector<Index> first_rows = {0};
  for (Index block = 0; block < rows.blocks(); ++block) {
    first_rows.push_back(first_rows.back() + rows.rows_in(block));
  }
  const std::filesystem::path& path = split.paths[side];
  const RowCoding coding = coding_for(path);
  const LogColumns roles = find_log_columns(rows.text(), rows.layout());
  std::vector<OutputColumn> columns;
  for (std::string& name : self_explaining_names(rows.layout(), roles))
    columns.push_back({std::move(name), OutputType::text});
  if (coding == RowCoding::packed) find_types(source, roles, columns);
  const bool marks_gaps = source.is_typed || coding == RowCoding::packed;

  TableFile file(path, columns);
  Index marked = file.marked();
  const Index batch = 64 * rows.text().threads();
  for (Index first = 0; first < rows.blocks(); first += batch) {
    std::vector<RowText> pieces(std::min(batch, rows.blocks() - first), RowText());
    rows.scan_blocks(first, first + std::ssize(pieces), [&](const BlockVisit& block) {
      RowText out(coding);
      std::string scratch;
      for (Index row = 0; row < rows.rows_in(block.number); ++row) {
        if ((split.held_out[first_rows[block.number] + row] != 0) != (side == 1)) continue;
        for (int at = 0; at < std::ssize(columns); ++at) {
          const std::string_view cell = source.cell(block, row, at, scratch);
          marks_gaps&& source.lacks(cell) ? out.add_missing() : add_as(columns[at].type, cell, out);
        }
        out.end_row();
      }
      pieces[block.number - first] = std::move(out);
    });
    for (RowText& piece : pieces) {
      file.write(piece.text());
      marked += piece.marked();
    }
  }
  file.commit();
  warn_of_marked_cells(path, marked);
}

// From Parquet or Arrow to either, every column keeps its type.
void copy_side(const FileText& text, const TypedFile& file, const Layout& layout,
               const Split& split, int side) {
  const std::vector<Index> rows = file.files->part_rows();
  require_a_mark_a_row(text, std::reduce(rows.begin(), rows.end()), split);
  const std::vector<std::string> explaining =
      self_explaining_names(layout, find_log_columns(text, layout));
  std::vector<std::string> names(file.head.columns.size());
  for (int at = 0; const TypedColumn& column : file.head.columns) {
    names[column.source] = column.is_index ? column.name : explaining[at++];
  }
  const std::filesystem::path& path = split.paths[side];
  OutputFile out(path);
  out.write(
      file.files->select(split.held_out, side == 1, names, path.string(), *arrow_format_for(path)));
  out.commit();
}

void spell_side(const FileText& text, const TypedFile& file, const Layout& layout,
                const Split& split, int side) {
  for (const TypedColumn& column : file.head.columns) {
    require(
        column.type.storage != Storage::unreadable,
        "{}: the column {} holds lists, structs or the like, which only a split of a Parquet or "
        "Arrow file into such files can keep",
        text.name(), shown(column.name));
  }
  FrameColumns rows(text, file, layout, {});
  write_side({rows, true}, split, side);
}

}  // namespace

void write_split(const FileText& text, const Split& split) {
  Sheet sheet(text, detect_layout(text, Kind::log));
  const LogColumns columns = find_read_columns(text, sheet.layout());

  // A first scan finds the spellings, and each block's rows.
  ValueColumns value_columns(sheet);
  std::vector<ValueColumn*> values;
  if (columns[value_role]) values.push_back(&value_columns.add(*columns[value_role], Use::number));
  if (columns[time_role]) values.push_back(&value_columns.add(*columns[time_role], Use::time));
  do {
    sheet.scan([&](const Block& block) { value_columns.read(block); });
  } while (value_columns.resolve_doubts());
  SplitSource source{sheet, false};
  for (const ValueColumn* column : values) source.spellings[column->column] = *column->spelling;

  OutputGroup together;
  for (const int side : {0, 1}) write_side(source, split, side);
  together.commit();
}

void write_split(const FileText& text, const TypedFile& file, const Split& split) {
  const Layout layout = layout_of(file.head, Kind::log);
  OutputGroup together;
  for (const int side : {0, 1}) {
    (file.files && arrow_format_for(split.paths[side]) ? copy_side : spell_side)(text, file, layout,
                                                                                 split, side);
  }
  together.commit();
}

}  // namespace tare::detail
