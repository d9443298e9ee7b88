#include "io/value_columns.hpp"

#include <array>
#include <mutex>
#include <vector>

namespace tare::detail {
namespace {

// For workers that each find a row of some kind, in any order.
void keep_earlier(std::atomic<const char*>& first, const char* row) {
  const char* held = first;
  while ((held == nullptr || row < held) && !first.compare_exchange_weak(held, row)) {
  }
}

// How the cells of a column fit each spelling, and where the earliest cell of each kind is: at an
// offset in the file, or for the sample in a row of it.
struct Survey {
  Survey() { misfits.fill(kNowhere); }

  Index cells = 0;  // That are not missing.
  std::array<Index, kSpellings> fitting{};
  std::array<Index, kSpellings> misfits;
  Index two_numbers = kNowhere;  // Such as 1,234.
  Index two_dates = kNowhere;    // Such as 03/04/2020.
  bool has_codes = false;        // Such as 007.
  bool has_whole = false;        // Such as 950.
  bool has_padded = false;       // Such as 1.200.
  // Of the hashes of the cells that are no values: equal if those are all one word.
  std::size_t least_word = -1;
  std::size_t greatest_word = 0;

  Index fits(Spelling spelling) const { return fitting[static_cast<int>(spelling)]; }
  bool fits_all(Spelling spelling) const { return fits(spelling) == cells; }

  void add(Index row, std::string_view cell) {
    if (is_missing(cell)) return;
    ++cells;
    std::array<double, kSpellings> values{};
    for (int spelling = 0; spelling < kSpellings; ++spelling) {
      values[spelling] = parse_value(cell, static_cast<Spelling>(spelling));
      if (std::isnan(values[spelling])) {
        misfits[spelling] = std::min(misfits[spelling], row);
      } else {
        ++fitting[spelling];
      }
    }
    const auto disagree = [&](Spelling a, Spelling b) {
      return std::abs(values[static_cast<int>(a)] - values[static_cast<int>(b)]) > 0;
    };
    if (disagree(Spelling::point, Spelling::comma)) two_numbers = std::min(two_numbers, row);
    if (disagree(Spelling::day_first, Spelling::month_first)) two_dates = std::min(two_dates, row);
    const bool whole = std::ranges::all_of(cell, is_digit);
    has_whole |= whole;
    has_codes |= whole && cell.size() > 2 && cell[0] == '0';
    has_padded |= disagree(Spelling::point, Spelling::comma) && cell.ends_with('0');
    if (!is_value(cell)) {
      const std::size_t hash = std::hash<std::string_view>()(cell);
      least_word = std::min(least_word, hash);
      greatest_word = std::max(greatest_word, hash);
    }
  }

  friend Survey operator+(Survey sum, const Survey& other) {
    sum.cells += other.cells;
    for (int spelling = 0; spelling < kSpellings; ++spelling) {
      sum.fitting[spelling] += other.fitting[spelling];
      sum.misfits[spelling] = std::min(sum.misfits[spelling], other.misfits[spelling]);
    }
    sum.two_numbers = std::min(sum.two_numbers, other.two_numbers);
    sum.two_dates = std::min(sum.two_dates, other.two_dates);
    sum.has_codes |= other.has_codes;
    sum.has_whole |= other.has_whole;
    sum.has_padded |= other.has_padded;
    sum.least_word = std::min(sum.least_word, other.least_word);
    sum.greatest_word = std::max(sum.greatest_word, other.greatest_word);
    return sum;
  }
};

Survey survey_sample(const Layout& layout, int column) {
  Survey survey;
  for (Index row = 0; row < std::ssize(layout.sample); ++row) {
    survey.add(row, layout.sample[row][column]);
  }
  return survey;
}

// Over the rows of every process.
std::vector<Survey> survey_in_full(Sheet& sheet, const std::vector<ValueColumn*>& columns) {
  const FileText& text = sheet.text();
  std::vector<Survey> surveys(columns.size());
  std::mutex lock;
  sheet.scan([&](const Block& block) {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      Survey survey;
      for (Index row = 0; row < block.rows(); ++row) {
        survey.add(text.offset_of(block.starts[row]), block.cell(row, columns[at]->column));
      }
      const std::scoped_lock held(lock);
      surveys[at] = surveys[at] + survey;
    }
  });
  text.team().sum_each(surveys);
  return surveys;
}

// The allowed spelling that fits the most cells. A tie goes to the likelier.
Spelling best_spelling(const Survey& survey, Use use, DecimalMark file_mark,
                       const ReadOptions& options) {
  std::vector<Spelling> allowed = allowed_spellings(use, file_mark, options);
  if (survey.cells == 0) std::erase(allowed, Spelling::compact_date);
  return std::ranges::max(allowed, {}, [&](Spelling spelling) { return survey.fits(spelling); });
}

// Whether a later cell could have another value under a rival spelling that fits so far.
bool has_rival(const Sheet& sheet, const Survey& survey, Spelling best, DecimalMark file_mark) {
  const ReadOptions& options = sheet.text().options();
  const std::string& separator = sheet.layout().separator;
  if (is_date(best)) {
    return best == Spelling::day_first && options.date_order == DateOrder::automatic &&
           survey.fits_all(Spelling::month_first);
  }
  if (options.decimal != DecimalMark::automatic || file_mark == DecimalMark::point ||
      !survey.fits_all(Spelling::comma)) {
    return false;
  }
  if (best == Spelling::point) return true;
  // Cells like 1.234 are left. Spreadsheets that group thousands so part their cells by semicolons
  // or tabs, and no program with a decimal point writes 1.200 beside 950.
  if (survey.two_numbers == kNowhere || !survey.fits_all(Spelling::plain)) return false;
  if (best == Spelling::comma) return separator != ";";
  return separator == ";" || separator == "\t" ||
         (separator != "," && survey.has_padded && survey.has_whole);
}

// Returns if the column may be text, and throws at its first bad cell if not.
void require_text(const Sheet& sheet, const ValueColumn& column, const Survey& survey,
                  Spelling best) {
  const Index good = survey.fits(best);
  const Index bad = survey.cells - good;
  if (column.use == Use::number_or_text && good < bad) return;
  const Index row = survey.misfits[static_cast<int>(best)];
  const std::string cell = sheet.cell_at(row, column.column);
  const bool date = column.use == Use::time || is_date(best);
  const std::string fault = fmt::format(
      "{}: {} is not a {}{}", sheet.place(row, column.column), shown(cell),
      date ? "time" : "number", good > 0 && is_value(cell) ? " in the spelling of the others" : "");
  if (column.use != Use::number_or_text) refuse("{}", fault);
  const bool marks_gaps = survey.least_word == survey.greatest_word;
  const bool stray = good > bad && (marks_gaps || bad == 1 || good >= 9 * bad) && !survey.has_codes;
  require(!stray, "{}; mend it, or give `text_columns={}` if the column is text", fault,
          sheet.layout().names[column.column]);
}

// Two digits stand for a year from 1969 to 2039, at the end of the date.
void require_clear_years(const Sheet& sheet, int column, Spelling spelling) {
  constexpr double kStartOf2040 = 2'208'988'800;
  const std::string& file = sheet.text().name();
  std::string_view last;
  bool may_lead = sheet.text().options().date_order == DateOrder::automatic;
  for (const std::vector<std::string>& row : sheet.layout().sample) {
    const std::string& cell = row[column];
    if (is_missing(cell)) continue;
    const auto is_alike = [](char byte, bool digit) { return is_digit(byte) == digit; };
    require(!(parse_date(cell, spelling) >= kStartOf2040) ||
                !std::ranges::search_n(cell, 4, true, is_alike).empty(),
            "{}: {} may be in either century; write all four digits of the year, or leave the "
            "column to `text_columns` or out of `log_columns`",
            file, shown(cell));
    may_lead = may_lead && cell.find('-') == 2 && is_digit(cell[3]) &&
               !std::isnan(parse_date("20" + cell, Spelling::day_first));
    last = cell;
  }
  require(
      !may_lead || last.empty(),
      "{}: {} may start or end with its year; write all four digits, or give `date_order` if it "
      "ends with it",
      file, shown(last));
}

}  // namespace

void refuse_twofold(std::string_view place, std::string_view cell, Spelling spelling) {
  refuse("{}: {} {}", place, shown(cell),
         is_date(spelling) ? "may have the day or the month first; give `date_order=day-first` or "
                             "`date_order=month-first`"
                           : "may have a decimal mark or a thousands separator; give "
                             "`decimal=comma` or `decimal=point`");
}

std::vector<Spelling> allowed_spellings(Use use, DecimalMark file_mark,
                                        const ReadOptions& options) {
  std::vector<Spelling> allowed;
  if (use == Use::time) allowed.push_back(Spelling::compact_date);
  if (file_mark == DecimalMark::comma) allowed.push_back(Spelling::comma);
  if (options.decimal != DecimalMark::comma) {
    allowed.push_back(Spelling::plain);
    allowed.push_back(Spelling::point);
  }
  if (options.decimal != DecimalMark::point) allowed.push_back(Spelling::comma);
  if (use == Use::time || use == Use::number_or_text) {
    if (options.date_order != DateOrder::month_first) allowed.push_back(Spelling::day_first);
    if (options.date_order != DateOrder::day_first) allowed.push_back(Spelling::month_first);
  }
  if (use == Use::number) allowed.push_back(Spelling::truth);
  return allowed;
}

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
    if (spelling != Spelling::point && spelling != Spelling::comma) continue;
    if (const std::optional<int> unit = unit_of(block.cell(row, column))) {
      keep_earlier(first_rows_with_unit[*unit], block.starts[row]);
    }
  }
  return true;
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
  // Where commas part the cells, "1,2" in quotes is as likely a list, and says nothing of the
  // others.
  commas = commas && sheet.layout().separator != ",";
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
  added.in_doubt = could_differ && has_rival(sheet_, survey, best, file_mark_);
  if (is_date(best) && lead_of_words < 0) require_clear_years(sheet_, column, best);
  return added;
}

void ValueColumns::read(const Block& block) {
  for (ValueColumn& column : columns_) {
    std::vector<double> numbers(block.rows());
    if (!column.read(block, numbers.data()) || column.target == nullptr) continue;
    column.target->put(block, numbers.data(), is_date(*column.spelling));
  }
}

void ValueColumns::require_one_unit() const {
  for (const ValueColumn& column : columns_) {
    if (column.spelling != Spelling::point && column.spelling != Spelling::comma) continue;
    std::vector<Index> rows;
    rows.reserve(kUnits.size());
    for (const std::atomic<const char*>& first : column.first_rows_with_unit) {
      rows.push_back(sheet_.earliest(sheet_.text().offset_of(first)));
    }
    std::ranges::sort(rows);
    if (rows[1] == kNowhere) continue;
    refuse("{}: {} has another unit than {}, so the column cannot be numbers{}",
           sheet_.place(rows[1], column.column), shown(sheet_.cell_at(rows[1], column.column)),
           shown(sheet_.cell_at(rows[0], column.column)),
           column.use == Use::number_or_text ? "; `text_columns` keeps it as text" : "");
  }
}

bool ValueColumns::resolve_doubts() {
  std::vector<int> doubters(columns_.size());
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    doubters[at] = columns_[at].in_doubt.exchange(false) ? 1 : 0;
  }
  sheet_.text().team().sum_each(doubters);
  std::vector<ValueColumn*> doubted;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    if (doubters[at] > 0) doubted.push_back(&columns_[at]);
  }
  if (doubted.empty()) {
    require_one_unit();
    return false;
  }

  const std::vector<Survey> surveys = survey_in_full(sheet_, doubted);
  const ReadOptions& options = sheet_.text().options();
  for (std::size_t at = 0; at < doubted.size(); ++at) {
    ValueColumn& column = *doubted[at];
    const Survey& survey = surveys[at];
    const Spelling best = best_spelling(survey, column.use, file_mark_, options);
    column.spelling = best;
    const Index twofold = is_date(best) ? survey.two_dates : survey.two_numbers;
    if (!survey.fits_all(best)) {
      require_text(sheet_, column, survey, best);
      column.spelling.reset();
    } else if (twofold != kNowhere && has_rival(sheet_, survey, best, file_mark_)) {
      refuse_twofold(sheet_.place(twofold, column.column), sheet_.cell_at(twofold, column.column),
                     best);
    }
  }
  return true;
}

}  // namespace tare::detail
