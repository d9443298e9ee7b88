#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tare/table.hpp"

#include "runtime/span.hpp"

namespace tare::detail {

/// Builds rows of CSV that read back the same and hold no spreadsheet formula.
class CsvText {
 public:
  void add_text(std::string_view cell);

  /// With the fewest digits that give the same number back.
  template <class Number>
  void add_number(Number number) {
    if constexpr (std::is_floating_point_v<Number>) {
      if (std::isnan(number)) return add_missing();
      // Whole numbers may be ids or times, so they keep their zeros: 1000000 and not 1e+06.
      if (std::abs(number) < 1e15 && number == std::trunc(number)) {
        return add_number(static_cast<std::int64_t>(number));
      }
    }
    std::array<char, 32> digits;
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    text_.append(digits.data(), end - digits.data()) += ',';
  }

  void add_cell(const Column& column, std::int64_t row);
  /// Unix seconds, with decimals if there is a part of one.
  void add_time(std::int64_t seconds, std::int32_t nanoseconds);
  void add_missing() { text_ += "NA,"; }
  /// A row has at least one cell.
  void end_row() { text_.back() = '\n'; }

  void add_row(std::span<const std::string> cells) {
    for (const std::string& cell : cells) add_text(cell);
    end_row();
  }

  std::string& text() { return text_; }
  /// The cells that got an apostrophe.
  kernels::Index marked() const { return marked_; }

 private:
  std::string text_;
  kernels::Index marked_ = 0;
};

/// Formats rows on every core, and passes the text to `emit` in order, a piece at a time.
/// Returns how many cells were marked.
kernels::Index format_rows(int threads, kernels::Index rows, kernels::Index width,
                           const std::function<void(kernels::Index, CsvText&)>& add_cells,
                           const std::function<void(std::string_view)>& emit);

/// Tells the `OutputGroup`, if there are any.
void warn_of_marked_cells(const std::filesystem::path& path, kernels::Index count);

}  // namespace tare::detail
