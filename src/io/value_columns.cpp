#include "io/value_columns.hpp"

#include <array>
#include <vector>

#include "io/digits.hpp"

namespace tare::detail {
namespace {

// The earliest cell of some kind.
struct Witness {
  const char* row = nullptr;
  std::string cell;

  explicit operator bool() const { return row != nullptr; }

  void offer(const char* other_row, std::string_view other_cell) {
    if (other_row == nullptr || (row != nullptr && row <= other_row)) return;
    row = other_row;
    cell = other_cell;
  }
};

// How the cells of a column fit each spelling.
struct Survey {
  Index cells = 0;  // That are not missing.
  std::array<Index, kSpellings> fitting{};
  std::array<Witness, kSpellings> misfits;
  Witness two_numbers;     // Such as 1,234.
  Witness two_dates;       // Such as 03/04/2020.
  bool has_codes = false;  // Such as 007.

  Index fits(Spelling spelling) const { return fitting[static_cast<int>(spelling)]; }
  bool fits_all(Spelling spelling) const { return fits(spelling) == cells; }

  void add(const char* row, std::string_view cell) {
    if (is_missing(cell)) return;
    ++cells;
    std::array<double, kSpellings> values{};
    for (int spelling = 0; spelling < kSpellings; ++spelling) {
      values[spelling] = parse_value(cell, static_cast<Spelling>(spelling));
      if (std::isnan(values[spelling])) {
        misfits[spelling].offer(row, cell);
      } else {
        ++fitting[spelling];
      }
    }
    const auto disagree = [&](Spelling a, Spelling b) {
      return std::abs(values[static_cast<int>(a)] - values[static_cast<int>(b)]) > 0;
    };
    if (disagree(Spelling::point, Spelling::comma)) two_numbers.offer(row, cell);
    if (disagree(Spelling::day_first, Spelling::month_first)) two_dates.offer(row, cell);
    has_codes |= cell.size() > 2 && cell[0] == '0' && std::ranges::all_of(cell, is_digit);
  }

  void merge(const Survey& other) {
    cells += other.cells;
    for (int spelling = 0; spelling < kSpellings; ++spelling) {
      fitting[spelling] += other.fitting[spelling];
      misfits[spelling].offer(other.misfits[spelling].row, other.misfits[spelling].cell);
    }
    two_numbers.offer(other.two_numbers.row, other.two_numbers.cell);
    two_dates.offer(other.two_dates.row, other.two_dates.cell);
    has_codes |= other.has_codes;
  }
};

Survey survey_sample(const Layout& layout, int column) {
  Survey survey;
  for (const std::vector<std::string>& row : layout.sample) survey.add(layout.body, row[column]);
  return survey;
}

// The allowed spelling that fits the most cells. A tie goes to the likelier.
Spelling best_spelling(const Survey& survey, Use use, DecimalMark file_mark,
                       const ReadOptions& options) {
  std::vector<Spelling> allowed;
  if (use == Use::time && survey.cells > 0) allowed.push_back(Spelling::compact_date);
  if (file_mark == DecimalMark::comma) allowed.push_back(Spelling::comma);
  if (options.decimal != DecimalMark::comma) {
    allowed.insert(allowed.end(), {Spelling::plain, Spelling::point});
  }
  if (options.decimal != DecimalMark::point) allowed.push_back(Spelling::comma);
  if (use != Use::number) {
    if (options.date_order != DateOrder::month_first) allowed.push_back(Spelling::day_first);
    if (options.date_order != DateOrder::day_first) allowed.push_back(Spelling::month_first);
  }
  return std::ranges::max(allowed, {}, [&](Spelling spelling) { return survey.fits(spelling); });
}

// Whether a later cell could have another value under a rival spelling that fits so far.
bool has_rival(const Survey& survey, Spelling best, DecimalMark file_mark, DateOrder order) {
  if (best == Spelling::point) {
    return file_mark == DecimalMark::automatic && survey.fits_all(Spelling::comma);
  }
  return best == Spelling::day_first && order == DateOrder::automatic &&
         survey.fits_all(Spelling::month_first);
}

// Returns if the column may be text, and throws at its first bad cell if not.
void require_text(const Sheet& sheet, const ValueColumn& column, const Survey& survey,
                  Spelling best) {
  const Witness& misfit = survey.misfits[static_cast<int>(best)];
  const Index good = survey.fits(best);
  const Index bad = survey.cells - good;
  if (column.use == Use::number_or_text && good < bad) return;
  const bool date = column.use == Use::time || is_date(best);
  const std::string fault =
      fmt::format("{}: {} is not a {}{}", sheet.place(misfit.row, column.column),
                  shown(misfit.cell), date ? "time" : "number",
                  good > 0 && is_value(misfit.cell) ? " in the spelling of the others" : "");
  if (column.use != Use::number_or_text) refuse("{}", fault);
  const bool stray = good > bad && (bad == 1 || good >= 9 * bad) && !survey.has_codes;
  require(!stray, "{}; mend it, or give --text-columns {} if the column is text", fault,
          shown(sheet.layout().names[column.column]));
  sheet.text().warn(fault + ", so the column is read as text");
}

}  // namespace

bool ValueColumn::read(const Block& block, double* values) {
  if (in_doubt) return false;
  const Index rows = block.rows();
  if (spelling != Spelling::plain) {
    std::fill_n(values, rows, kNoValue);
  } else if (read_short_decimals(block, column, values)) {
    return true;
  }
  for (Index row = 0; row < rows; ++row) {
    if (!std::isnan(values[row])) continue;
    values[row] = parse_value(block.cell(row, column), *spelling);
    if (std::isnan(values[row]) && !is_missing(block.cell(row, column))) {
      in_doubt = true;
      return false;
    }
  }
  return true;
}

std::vector<double> ValueColumn::read(const Block& block) {
  std::vector<double> values(block.rows());
  if (!read(block, values.data())) values.clear();
  return values;
}

ValueColumns::ValueColumns(Sheet& sheet)
    : sheet_(sheet), file_mark_(sheet.text().options().decimal) {
  if (file_mark_ != DecimalMark::automatic) return;
  bool points = false;
  bool commas = false;
  for (int column = 0; column < sheet.layout().width(); ++column) {
    const Survey survey = survey_sample(sheet.layout(), column);
    points |= survey.fits_all(Spelling::point) && !survey.fits_all(Spelling::comma);
    commas |= survey.fits_all(Spelling::comma) && !survey.fits_all(Spelling::point);
  }
  if (points != commas) file_mark_ = points ? DecimalMark::point : DecimalMark::comma;
}

ValueColumn& ValueColumns::add(int column, Use use) {
  constexpr Index kConvincingWords = 20;
  const ReadOptions& options = sheet_.text().options();
  const Survey survey = survey_sample(sheet_.layout(), column);
  const Spelling best = best_spelling(survey, use, file_mark_, options);
  ValueColumn& added = columns_.emplace_back();
  added.column = column;
  added.use = use;
  const Index lead_of_words = survey.cells - 2 * survey.fits(best);
  if (use == Use::number_or_text && lead_of_words >= kConvincingWords) return added;
  added.spelling = best;
  // Dates that start with the year, or name the month, have no rival worth a survey.
  const bool could_differ =
      !is_date(best) || std::ranges::any_of(sheet_.layout().sample, [&](const auto& row) {
        return row[column].find_first_of("/-") <= 2;
      });
  added.in_doubt = could_differ && has_rival(survey, best, file_mark_, options.date_order);

  // Files with semicolons often come from where 1.234 is a whole number.
  if (best == Spelling::plain && file_mark_ == DecimalMark::automatic && survey.two_numbers &&
      survey.fits_all(Spelling::comma) && sheet_.layout().separator == ";") {
    sheet_.text().warn(fmt::format(
        "{}: {} is taken to have a decimal point; give --decimal comma if it groups thousands",
        sheet_.text().name(), shown(survey.two_numbers.cell)));
  }
  return added;
}

bool ValueColumns::resolve_doubts() {
  std::vector<ValueColumn*> doubted;
  for (ValueColumn& column : columns_) {
    if (column.in_doubt.exchange(false)) doubted.push_back(&column);
  }
  if (doubted.empty()) return false;

  std::vector<std::vector<Survey>> by_worker(sheet_.text().threads());
  sheet_.scan([&](const Block& block) {
    std::vector<Survey>& surveys = by_worker[block.worker];
    surveys.resize(doubted.size());
    for (std::size_t at = 0; at < doubted.size(); ++at) {
      for (Index row = 0; row < block.rows(); ++row) {
        surveys[at].add(block.starts[row], block.cell(row, doubted[at]->column));
      }
    }
  });

  const ReadOptions& options = sheet_.text().options();
  for (std::size_t at = 0; at < doubted.size(); ++at) {
    ValueColumn& column = *doubted[at];
    Survey survey;
    for (const std::vector<Survey>& surveys : by_worker) {
      if (!surveys.empty()) survey.merge(surveys[at]);
    }
    const Spelling best = best_spelling(survey, column.use, file_mark_, options);
    column.spelling = best;
    const Witness& twofold = is_date(best) ? survey.two_dates : survey.two_numbers;
    if (!survey.fits_all(best)) {
      require_text(sheet_, column, survey, best);
      column.spelling.reset();
    } else if (twofold && has_rival(survey, best, file_mark_, options.date_order)) {
      refuse("{}: {} {}", sheet_.place(twofold.row, column.column), shown(twofold.cell),
             is_date(best) ? "may have the day or the month first; give --date-order day-first or "
                             "--date-order month-first"
                           : "may have a decimal comma or a thousands separator; give --decimal "
                             "comma or --decimal point");
    }
  }
  return true;
}

}  // namespace tare::detail
