#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_text.hpp"

namespace tare::detail {

/// The separator that stands for any run of spaces and tabs.
inline constexpr std::string_view kBlanks = " ";
/// The separator of a file with one column.
inline constexpr std::string_view kNoSeparator = "\n";

/// Those that are detected, by the names that `ReadOptions::separator` takes.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kSeparators = {
    {{"tab", "\t"},
     {"::", "::"},
     {"semicolon", ";"},
     {"bar", "|"},
     {"comma", ","},
     {"space", kBlanks},
     {"none", kNoSeparator}}};

inline constexpr std::uint64_t kEveryByte = 0x0101010101010101;

/// Eight bytes, with the first as the lowest.
inline std::uint64_t load_word(const char* at) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

/// Whether a spreadsheet would run `text` as a formula once any leading apostrophes are gone.
/// Writers put one more apostrophe before such a cell and quote it, and readers take it off.
inline bool needs_apostrophe(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

/// Cuts rows into cells, without their quotes or the blanks around them (RFC 4180, leniently).
class RowReader {
 public:
  RowReader(const FileText& text, std::string_view separator)
      : end_(text.end()),
        separator_(separator),
        runs_(separator == kBlanks),
        quotes_(text.options().quotes.value_or(true)) {}

  /// Appends the cells of the row at `at`, and returns where the next row starts.
  const char* read(const char* at, std::vector<std::string_view>& cells) {
    while (true) {
      at = skip_blanks(at);
      const char* stop = at != end_ && *at == '"' && quotes_ ? read_quoted(at, cells) : nullptr;
      if (stop == nullptr) {
        stop = find_stop(at);
        const char* last = stop;
        while (last != at && is_blank(last[-1])) --last;
        if (last != at || !runs_) cells.emplace_back(at, last - at);
      }
      if (stop == end_) return end_;
      if (*stop == '\n') return stop + 1;
      at = stop + separator_.size();
    }
  }

  /// The first opening quote that was never closed, or null. Its cell was read as plain text.
  const char* open_quote() const { return open_quote_; }

 private:
  // Sets the top bit of the lowest byte of `word` that is `byte`, and of none below it.
  static std::uint64_t mark(std::uint64_t word, char byte) {
    const std::uint64_t difference = word ^ kEveryByte * static_cast<unsigned char>(byte);
    return (difference - kEveryByte) & ~difference & kEveryByte << 7;
  }

  bool is_blank(char byte) const {
    return static_cast<unsigned char>(byte) <= ' ' &&
           (byte == ' ' || byte == '\r' || (byte == '\t' && separator_[0] != '\t'));
  }

  const char* skip_blanks(const char* at) const {
    while (at != end_ && is_blank(*at)) ++at;
    return at;
  }

  bool is_stop(const char* at) const {
    return at == end_ || *at == '\n' || std::string_view(at, end_).starts_with(separator_) ||
           (runs_ && *at == '\t');
  }

  // The next separator or line end, eight bytes at a time.
  const char* find_stop(const char* at) const {
    for (; end_ - at >= 8; at += 8) {
      const std::uint64_t word = load_word(at);
      std::uint64_t marks = mark(word, '\n') | mark(word, separator_[0]);
      if (runs_) marks |= mark(word, '\t');
      if (marks == 0) continue;
      at += std::countr_zero(marks) / 8;
      if (separator_.size() == 1) return at;
      break;
    }
    while (!is_stop(at)) ++at;
    return at;
  }

  // Returns the stop after the cell, or null if the quote turns out to be part of plain text.
  const char* read_quoted(const char* quote, std::vector<std::string_view>& cells);

  const char* end_;
  std::string_view separator_;
  bool runs_;
  bool quotes_;
  const char* open_quote_ = nullptr;
  std::deque<std::string> unescaped_;  // Holds the cells that had quotes inside.
};

}  // namespace tare::detail
