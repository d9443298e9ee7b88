#include <chrono>

#include "io/csv.hpp"
#include "io/log_columns.hpp"
#include "io/output_file.hpp"
#include "io/readers.hpp"
#include "io/value_columns.hpp"

namespace tare::detail {
namespace {

std::string iso_time(double unix_time) {
  using namespace std::chrono;
  const sys_seconds time(seconds(unix_seconds(unix_time)));
  const year_month_day date(floor<days>(time));
  const hh_mm_ss clock(time - sys_days(date));
  const std::string fraction = fmt::format("{:.6f}", unix_time - std::floor(unix_time));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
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
    if (find_role(names, role) == columns[role]) continue;
    while (const std::optional<int> rival = find_role(names, role)) names[*rival] += "_other";
    if (columns[role]) names[*columns[role]] = kRoleNames[role];
  }
  return names;
}

}  // namespace

void write_log_split(const FileText& text, const std::vector<std::uint8_t>& held_out,
                     const std::filesystem::path& kept_path,
                     const std::filesystem::path& held_out_path) {
  Sheet sheet(text, InDoubt::data);
  const LogColumns columns = find_log_columns(sheet);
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
      for (ValueColumn* column : values) column->read(block);
    });
  } while (value_columns.resolve_doubts());
  require(std::ssize(held_out) == sheet.rows(), "there are {} marks for the {} rows of {}",
          held_out.size(), sheet.rows(), text.name());
  std::vector<Spelling> spellings(width, Spelling::plain);
  for (const ValueColumn* column : values) spellings[column->column] = *column->spelling;
  std::vector<Index> first_rows = {0};
  for (Index block = 0; block < sheet.blocks(); ++block) {
    first_rows.push_back(first_rows.back() + sheet.rows_in(block));
  }

  OutputGroup together;
  std::array<Index, 2> marked{};
  std::array<OutputFile, 2> files = {OutputFile(kept_path), OutputFile(held_out_path)};
  CsvText header;
  header.add_row(self_explaining_names(sheet.layout(), columns));
  for (OutputFile& file : files) file.write(header.text());
  const Index batch = 64 * text.threads();
  for (Index first = 0; first < sheet.blocks(); first += batch) {
    std::vector<std::array<CsvText, 2>> pieces(std::min(batch, sheet.blocks() - first));
    sheet.scan(first, first + std::ssize(pieces), [&](const Block& block) {
      std::array<CsvText, 2> parts;
      for (Index row = 0; row < block.rows(); ++row) {
        CsvText& csv = parts[held_out[first_rows[block.number] + row] != 0 ? 1 : 0];
        for (int at = 0; at < width; ++at) add_unambiguous(csv, block.cell(row, at), spellings[at]);
        csv.end_row();
      }
      pieces[block.number - first] = std::move(parts);
    });
    for (std::array<CsvText, 2>& parts : pieces) {
      for (std::size_t part = 0; part < parts.size(); ++part) {
        files[part].write(parts[part].text());
        marked[part] += parts[part].marked();
      }
    }
  }
  for (OutputFile& file : files) file.commit();
  warn_of_marked_cells(kept_path, marked[0]);
  warn_of_marked_cells(held_out_path, marked[1]);
  together.commit();
}

}  // namespace tare::detail
