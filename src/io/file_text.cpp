#include "io/file_text.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host_memory.hpp"
#include "io/byte_stream.hpp"
#include "runtime/parallel.hpp"

namespace tare::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kPiece = 1 << 20;
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// Files that were joined keep their byte-order marks, each at the start of a line.
std::string without_marks(std::string_view text) {
  std::string kept;
  for (std::size_t at = 0; (at = text.find(kUtf8Mark)) != std::string_view::npos;) {
    kept += text.substr(0, at);
    if (!kept.ends_with('\n') && !kept.ends_with('\r')) kept += kUtf8Mark;
    text.remove_prefix(at + kUtf8Mark.size());
  }
  return kept.append(text);
}

// `munmap` alone would let go of the pages on one thread, at about 30 ms a gigabyte.
void unmap(int threads, char* start, std::size_t length) {
  constexpr std::size_t kPart = 32 * kPiece;
  kernels::parallel_tasks(threads, static_cast<Index>(length / kPart), [start](Index part, int) {
    madvise(start + part * kPart, kPart, MADV_DONTNEED);
  });
  munmap(start, length);
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// Whether every byte is from 1 to 127, in one pass at the speed of memory.
bool is_plain_ascii(std::string_view text) {
  constexpr std::size_t kLine = 64;
  std::array<unsigned char, kLine> largest{};
  const auto take = [&](const char* bytes, std::size_t count) {
    prefetch_next_page(bytes);
#pragma omp simd
    for (std::size_t lane = 0; lane < count; ++lane) {
      largest[lane] = std::max<unsigned char>(largest[lane], bytes[lane] - 1);
    }
  };
  for (; text.size() >= kLine; text.remove_prefix(kLine)) take(text.data(), kLine);
  take(text.data(), text.size());
  return std::ranges::max(largest) < 127;
}

}  // namespace

void require_unpacked(std::string_view name, std::string_view bytes) {
  static constexpr std::array<std::array<std::string_view, 2>, 10> kFormats = {{
      {"PAR1", "a Parquet file, and text is needed"},
      {"ARROW1", "a Feather (Arrow) file, and text is needed"},
      {"FEA1", "a Feather file of version 1; save it in version 2, or as CSV"},
      {"PK\3\4", "a zip archive or a workbook; unpack it, or save it as CSV"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"},
      {"SQLite format", "an SQLite database; save the table as CSV"},
      {"\x89TARE", "a model, and data is needed"},
      {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"},
      {"BZh", "compressed with bzip2; unpack it, or use gzip"},
      {"\xfd\x37zXZ", "compressed with xz; unpack it, or use gzip"},
  }};
  // A header such as PAR1,PAR2 starts alike, but goes on as text.
  const std::string_view top = bytes.substr(0, 64);
  if (is_utf8(top) && std::ranges::none_of(top, is_control)) return;
  for (const auto& [magic, format] : kFormats) {
    require(!top.starts_with(magic), "{} is {}", name, format);
  }
}

// Whether every lead byte is followed by the continuation bytes that it announces, and no others
// occur. That is enough to tell UTF-8 from a one-byte encoding.
bool is_utf8(std::string_view text) {
  int expected = 0;
  for (const char byte : text) {
    const int ones = std::countl_one(static_cast<unsigned char>(byte));
    if ((ones == 1) != (expected > 0) || ones > 4) return false;
    expected = ones == 1 ? expected - 1 : std::max(ones - 1, 0);
  }
  return expected == 0;
}

FileText::FileText(const std::filesystem::path& path, ReadOptions options, bool looks_first)
    : name_(input_name(path)) {
  set_options(std::move(options));
  if (!team().alone()) {
    std::error_code unknown;  // Opening says what is wrong.
    require(path != "-" && !std::filesystem::is_other(path, unknown),
            "several processes cannot share {}; save it as a file", name_);
  }
  ByteStream stream(path);
  if (!map(stream.descriptor()) || view_.starts_with(kGzipMagic)) {
    std::string content;
    for (std::string_view piece; !(piece = stream.next()).empty();) append(content, piece);
    replace(std::move(content));
  }
  if (!looks_first) require_unpacked(name_, view_);
}

FileText FileText::named(std::string name, ReadOptions options) {
  FileText text;
  text.name_ = std::move(name);
  text.set_options(std::move(options));
  text.replace({});
  return text;
}

void FileText::set_options(ReadOptions options) {
  check_fields(options);
  options_ = std::move(options);
  options_.threads = kernels::resolve_threads(options_.threads);
}

// Returns whether it did, which is worth while for a large file on a disk.
bool FileText::map(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size <= kPiece || lseek(descriptor, 0, SEEK_CUR) != 0)
    return false;
  // The file is mapped over a longer run of zeros, which supplies the slack.
  const std::size_t length = size + kReadableSlack;
  void* mapped = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped != MAP_FAILED) {
    owner_ = std::shared_ptr<void>(mapped, [length, threads = threads()](void* start) {
      unmap(threads, static_cast<char*>(start), length);
    });
    mapped = mmap(mapped, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0);
  }
  if (mapped == MAP_FAILED) {
    require_memory(static_cast<double>(size));
    return false;
  }
  view_ = {static_cast<const char*>(mapped), size};
  return true;
}

void FileText::convert_from(const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  require(std::bit_cast<std::intptr_t>(converter) != -1,
          "cannot read {}: this system knows no `encoding` '{}'", name_, encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, iconv_close);
  std::string content;
  std::string piece(kPiece, 0);
  char* from = const_cast<char*>(begin());
  for (std::size_t left = view_.size(); left > 0;) {
    char* to = piece.data();
    std::size_t room = kPiece;
    const bool stopped = iconv(converter, &from, &left, &to, &room) == static_cast<std::size_t>(-1);
    if (stopped && errno != E2BIG) refuse_at(from, "the text is not {}; see `encoding`", encoding);
    append(content, {piece.data(), kPiece - room});
  }
  replace(std::move(content));
}

void FileText::decode() {
  const std::vector<std::size_t> sizes = team().gather_each(view_.size());
  require(std::ranges::count(sizes, sizes[0]) == team().count(),
          "{} is not the same file for every process: the sizes differ", name_);
  if (view_.starts_with("\xff\xfe\0\0"sv) || view_.starts_with("\0\0\xfe\xff"sv)) {
    convert_from("UTF-32");
  } else if (view_.starts_with("\xff\xfe") || view_.starts_with("\xfe\xff")) {
    convert_from("UTF-16");
  } else if (!options_.encoding.empty() && !view_.starts_with(kUtf8Mark)) {
    convert_from(options_.encoding.c_str());
  }
  while (view_.starts_with(kUtf8Mark)) view_.remove_prefix(kUtf8Mark.size());
  if (view_.ends_with('\x1a')) view_.remove_suffix(1);  // DOS's end of file.

  // Pieces are cut between characters.
  const auto boundary = [&](std::size_t at) {
    while (at > 0 && at < view_.size() && continues_character(view_[at])) ++at;
    return at;
  };
  std::atomic<bool> marked = false;
  const Index start = std::ssize(view_) * team().index() / team().count();
  const Index size = std::ssize(view_) * (team().index() + 1) / team().count() - start;
  kernels::parallel_ranges(threads(), size, kPiece, [&](Index first, Index last) {
    const std::string_view piece(begin() + boundary(start + first),
                                 begin() + boundary(start + last));
    if (is_plain_ascii(piece)) return;
    for (std::string_view rest = piece; !rest.empty();) {
      const std::string_view part = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      if (!is_utf8(part) || part.find('\0') != std::string_view::npos) {
        refuse_at(part.data(),
                  "this is not UTF-8 text; name its `encoding`, such as windows-1252 or utf-16le");
      }
      rest.remove_prefix(part.size());
    }
    if (piece.find(kUtf8Mark) != std::string_view::npos) marked = true;
  });
  if (team().any(marked)) replace(without_marks(view_));

  const std::string_view top = view_.substr(0, kPiece / 16);
  if (std::ranges::count(top, '\r') > 2 * std::ranges::count(top, '\n')) {
    std::string content(view_);
    for (std::size_t at = 0; at < content.size(); ++at) {
      if (content[at] == '\r' && content[at + 1] != '\n') content[at] = '\n';
    }
    replace(std::move(content));
  }
}

void FileText::replace(std::string content) {
  content.append(kReadableSlack, '\0');
  const auto owned = std::make_shared<const std::string>(std::move(content));
  view_ = {owned->data(), owned->size() - kReadableSlack};
  owner_ = owned;
}

std::string FileText::place(const char* at) const {
  return fmt::format("{}, line {}", name_, std::count(begin(), at, '\n') + 1);
}

void FileText::warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

void FileText::require_memory(double bytes) const {
  if (bytes < kMebibyte) return;
  if (const double usable = usable_memory(); bytes > usable) {
    throw OutOfMemory(fmt::format("reading {} needs at least {:.0f} MiB, and there are {:.0f} MiB",
                                  name_, bytes / kMebibyte, usable / kMebibyte));
  }
}

void FileText::append(std::string& text, std::string_view piece) const {
  // A string that grows holds its old block and one of twice the size.
  if (text.size() + piece.size() > text.capacity()) require_memory(3.0 * text.capacity());
  text += piece;
}

std::string shown(std::string_view cell) {
  std::size_t length = std::min<std::size_t>(cell.size(), 60);
  while (length < cell.size() && continues_character(cell[length])) ++length;
  return fmt::format("'{}{}'", cell.substr(0, length), length < cell.size() ? "..." : "");
}

}  // namespace tare::detail
