#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <optional>
#include <vector>

#include "io/number_columns.hpp"
#include "io/sheet.hpp"
#include "io/values.hpp"

namespace tare::detail {

/// For a cell that has two values under rivals of `spelling`.
[[noreturn]] void refuse_twofold(std::string_view place, std::string_view cell, Spelling spelling);

/// The spellings that the options and the file's decimal mark allow, the likeliest first.
std::vector<Spelling> allowed_spellings(Use use, DecimalMark file_mark, const ReadOptions& options);

/// A column of numbers or dates, with the spelling that it is believed to have.
struct ValueColumn {
  int column = 0;
  Use use = Use::number;
  std::optional<Spelling> spelling;  ///< Unset for text.
  NumberColumn* target = nullptr;
  std::atomic<bool> in_doubt = false;
  std::array<std::atomic<const char*>, kUnits.size()> first_rows_with_unit{};

  /// Writes a value for each row of the block, with NaN for a missing cell. A cell that does not
  /// fit the spelling puts the column in doubt instead. Returns whether it is not in doubt.
  bool read(const Block& block, double* values);
};

/// The value columns of a sheet. Their spellings are guessed from the first rows, so that one scan
/// reads an ordinary file. Only a column that belies the guess is surveyed in full:
///
///     do sheet.scan(...); while (columns.resolve_doubts());
class ValueColumns {
 public:
  explicit ValueColumns(Sheet& sheet);

  /// The reference is stable.
  ValueColumn& add(int column, Use use);
  void add(NumberColumn& target) { add(target.column(), target.use()).target = &target; }
  /// Reads a block of each column, none of which may be text, into its target if it has one.
  void read(const Block& block);

  /// Gives each column in doubt the spelling that fits all its cells, or makes it text. Returns
  /// whether there was any. Throws at a bad cell, and where two spellings fit and disagree.
  /// If there was none, it throws if a column has two units. Collective.
  bool resolve_doubts();

 private:
  void require_one_unit() const;

  Sheet& sheet_;
  DecimalMark file_mark_;  // As given, or as shown by the first rows of any column.
  std::deque<ValueColumn> columns_;
};

}  // namespace tare::detail
