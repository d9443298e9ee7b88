#pragma once

#include <algorithm>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tare/io.hpp"

#include "core/checks.hpp"
#include "core/text.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

using kernels::Index;

/// This many bytes may be read after the end of a file's text, or of a cell, so that scans can load
/// whole words and vectors.
inline constexpr int kReadableSlack = 64;

/// For each cache line of a scan. A mapped file has small pages, and the processor's own prefetcher
/// stops at the end of each. A prefetch past the text does no harm.
[[gnu::always_inline]] inline void prefetch_next_page(const char* at) {
  constexpr int kPageBytes = 4096;
  __builtin_prefetch(at + kPageBytes, 0, 2);
}

/// An offset that is later than any in a file.
inline constexpr Index kNowhere = std::numeric_limits<Index>::max();

/// A whole file in memory, and the messages about it. Under several processes each has all of it,
/// but a mapped file is read from the disk only where a process looks.
class FileText {
 public:
  /// Loads a file, or standard input for "-", and undoes gzip. Other binary formats are refused,
  /// unless the caller `looks_first` and then calls `require_unpacked` itself.
  FileText(const std::filesystem::path& path, ReadOptions options, bool looks_first = false);
  /// With no text, for data that is elsewhere.
  static FileText named(std::string name, ReadOptions options);

  /// Makes the content UTF-8 with no byte-order mark, and ends its lines with LF or CRLF.
  /// Collective.
  void decode();

  std::string_view view() const { return view_; }
  const char* begin() const { return view_.data(); }
  const char* end() const { return view_.data() + view_.size(); }
  const std::string& name() const { return name_; }
  const ReadOptions& options() const { return options_; }
  void set_options(ReadOptions options);
  int threads() const { return options_.threads; }

  Team team() const { return Team(options_.communicator.get()); }

  /// A place that means the same to every process. Null is `kNowhere`.
  Index offset_of(const char* at) const { return at == nullptr ? kNowhere : at - begin(); }

  /// The start of the first line after `at`, or the end.
  const char* next_line(const char* at) const {
    const std::size_t found = view_.find('\n', at - begin());
    return found == std::string_view::npos ? end() : begin() + found + 1;
  }

  /// From `at` to the end of its line, line break included.
  std::string_view line(const char* at) const { return {at, next_line(at)}; }

  /// As in "a.csv, line 7". It counts the lines, so it is for messages alone.
  std::string place(const char* at) const;

  template <class... Arguments>
  [[noreturn]] void refuse_at(const char* at, fmt::format_string<Arguments...> message,
                              Arguments&&... arguments) const {
    refuse("{}: {}", place(at), fmt::format(message, std::forward<Arguments>(arguments)...));
  }

  void warn(const std::string& message) const;

  /// Throws `OutOfMemory` if this process can never hold `bytes`.
  void require_memory(double bytes) const;

 private:
  FileText() = default;

  void append(std::string& text, std::string_view piece) const;
  bool map(int descriptor);
  void replace(std::string content);
  void convert_from(const char* encoding);

  std::string name_;
  ReadOptions options_;
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

/// Refuses by name a format that is not text, such as zip.
void require_unpacked(std::string_view name, std::string_view bytes);

bool is_utf8(std::string_view text);

/// A cell in quotes for a message, shortened if it is long.
std::string shown(std::string_view cell);

/// Takes the next word off the front of `line`; empty at its end.
inline std::string_view take_word(std::string_view& line) {
  const auto is_space = [](char byte) { return static_cast<unsigned char>(byte) <= ' '; };
  const auto first = std::ranges::find_if_not(line, is_space);
  const auto last = std::find_if(first, line.end(), is_space);
  line = {last, line.end()};
  return {first, last};
}

inline bool is_control(unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < ' '); }

inline std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char byte) {
    return static_cast<unsigned char>(byte) <= ' ' &&
           (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n');
  };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace tare::detail
