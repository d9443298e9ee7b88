#include <ctime>

#include "io/csv.hpp"
#include "io/output_file.hpp"
#include "io/readers.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

std::string iso_time(double unix_time) {
  const std::string fraction = fmt::format("{:.6f}", unix_time - std::floor(unix_time));
  const std::time_t seconds = moment_of(unix_time).seconds;
  std::tm parts{};
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%04Y-%m-%dT%T", gmtime_r(&seconds, &parts));
  return fmt::format("{}{}Z", text.data(),
                     unix_time == std::floor(unix_time) ? "" : fraction.substr(1));
}

// Copies a cell, unless a part of the file might not show how it is spelled.
void add_unambiguous(CsvText& csv, std::string_view cell, Spelling spelling) {
  if (spelling == Spelling::plain || is_missing(cell)) return csv.add_text(cell);
  if (!is_date(spelling)) return csv.add_number(parse_value(cell, spelling));
  const double time = parse_date(cell, spelling);
  const bool iso = cell.find('-') == 4;
  csv.add_text(iso || std::isnan(time) ? std::string(cell) : iso_time(time));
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

// The kept rows' file and the held-out rows', which appear together.
class SplitFiles {
 public:
  SplitFiles(const FileText& text, const Layout& layout, Index rows, const Split& split)
      : split_(split), files_{OutputFile(split.paths[0]), OutputFile(split.paths[1])} {
    require(std::ssize(split.held_out) == rows, "there are {} marks for the {} rows of {}",
            split.held_out.size(), rows, text.name());
    CsvText header;
    header.add_row(self_explaining_names(layout, find_log_columns(text, layout)));
    for (OutputFile& file : files_) file.write(header.text());
  }

  using Parts = std::array<CsvText, 2>;

  template <class AddCells>
  Parts format(Index first, Index rows, const AddCells& add_cells) const {
    Parts parts;
    for (Index row = 0; row < rows; ++row) {
      CsvText& csv = parts[split_.held_out[first + row] != 0 ? 1 : 0];
      add_cells(row, csv);
      csv.end_row();
    }
    return parts;
  }

  void write(Parts parts) {
    for (const int part : {0, 1}) {
      files_[part].write(parts[part].text());
      marked_[part] += parts[part].marked();
    }
  }

  void commit() {
    for (OutputFile& file : files_) file.commit();
    for (const int part : {0, 1}) warn_of_marked_cells(split_.paths[part], marked_[part]);
    together_.commit();
  }

 private:
  const Split& split_;
  OutputGroup together_;
  std::array<OutputFile, 2> files_;
  std::array<Index, 2> marked_{};
};

}  // namespace

void write_split(const FileText& text, const Split& split) {
  Sheet sheet(text, detect_layout(text, Kind::log));
  const LogColumns columns = find_log_columns(text, sheet.layout());
  const int width = sheet.layout().width();

  // A first scan finds the spellings, and each block's rows.
  ValueColumns value_columns(sheet);
  std::vector<ValueColumn*> values;
  if (columns[value_role] && !text.options().ignore_values) {
    values.push_back(&value_columns.add(*columns[value_role], Use::number));
  }
  if (columns[time_role]) values.push_back(&value_columns.add(*columns[time_role], Use::time));
  do {
    sheet.scan([&](const Block& block) {
      std::vector<double> cells(block.rows());
      for (ValueColumn* column : values) column->read(block, cells.data());
    });
  } while (value_columns.resolve_doubts());
  std::vector<Spelling> spellings(width, Spelling::plain);
  for (const ValueColumn* column : values) spellings[column->column] = *column->spelling;
  std::vector<Index> first_rows = {0};
  for (Index block = 0; block < sheet.blocks(); ++block) {
    first_rows.push_back(first_rows.back() + sheet.rows_in(block));
  }

  SplitFiles files(text, sheet.layout(), sheet.rows(), split);
  const Index batch = 64 * text.threads();
  for (Index first = 0; first < sheet.blocks(); first += batch) {
    std::vector<SplitFiles::Parts> pieces(std::min(batch, sheet.blocks() - first));
    sheet.scan(first, first + std::ssize(pieces), [&](const Block& block) {
      pieces[block.number - first] =
          files.format(first_rows[block.number], block.rows(), [&](Index row, CsvText& csv) {
            for (int at = 0; at < width; ++at)
              add_unambiguous(csv, block.cell(row, at), spellings[at]);
          });
    });
    for (SplitFiles::Parts& parts : pieces) files.write(std::move(parts));
  }
  files.commit();
}

void write_split(const FileText& text, const Table& table, const Split& split) {
  constexpr Index kPieceRows = 1 << 12;
  SplitFiles files(text, layout_of(table, Kind::log), table.rows(), split);
  for (Index first = 0; first < table.rows(); first += kPieceRows) {
    files.write(files.format(first, std::min(kPieceRows, table.rows() - first),
                             [&](Index row, CsvText& csv) {
                               for (const Column& column : table.columns)
                                 csv.add_cell(column, first + row);
                             }));
  }
  files.commit();
}

}  // namespace tare::detail
