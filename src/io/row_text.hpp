#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>

#include "runtime/span.hpp"

namespace tare::detail {

/// Packed rows are for a `TableFile` in a binary format. They are a string too, so that threads
/// make them and processes send them just as they do CSV.
enum class RowCoding { csv, packed };

/// The byte before each packed cell.
enum class PackedCell : char { missing, number, text, time };

/// Builds rows. As CSV they read back the same and hold no spreadsheet formula.
class RowText {
 public:
  explicit RowText(RowCoding coding = RowCoding::csv) : packed_(coding == RowCoding::packed) {}

  void add_text(std::string_view cell);

  /// With the fewest digits that give the same number back.
  template <class Number>
  void add_number(Number number) {
    if (packed_) return pack(PackedCell::number, static_cast<double>(number));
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

  /// Unix seconds, with decimals if there is a part of one.
  void add_time(std::int64_t seconds, std::int32_t nanoseconds);
  void add_missing() {
    if (packed_) return pack(PackedCell::missing);
    text_ += "NA,";
  }
  /// A row has at least one cell.
  void end_row() {
    if (!packed_) text_.back() = '\n';
  }

  std::string& text() { return text_; }
  /// The cells that got an apostrophe.
  kernels::Index marked() const { return marked_; }

 private:
  template <class... Values>
  void pack(const Values&... values) {
    (text_.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  }

  bool packed_;
  std::string text_;
  kernels::Index marked_ = 0;
};

/// Formats rows on every core, and passes the text to `emit` in order, a piece at a time.
/// Returns how many cells were marked.
kernels::Index format_rows(int threads, kernels::Index rows, kernels::Index width,
                           const std::function<void(kernels::Index, RowText&)>& add_cells,
                           const std::function<void(std::string_view)>& emit,
                           RowCoding coding = RowCoding::csv);

/// Tells the `OutputGroup`, if there are any.
void warn_of_marked_cells(const std::filesystem::path& path, kernels::Index count);

}  // namespace tare::detail
