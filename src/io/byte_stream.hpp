#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace tare::detail {

inline constexpr std::string_view kGzipMagic = "\x1f\x8b";
/// Asks zlib for the largest window, and for gzip's header and checksum.
inline constexpr int kGzipWindowBits = 16 + 15;

/// What messages call an input.
inline std::string input_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

/// A file, or standard input for "-", in pieces and with gzip undone.
class ByteStream {
 public:
  explicit ByteStream(const std::filesystem::path& path);
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  ~ByteStream();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  /// Valid until the next call, and empty at the end.
  std::string_view next();

 private:
  bool has_input();
  bool starts_member();

  std::string name_;
  int descriptor_;
  std::string input_;
  std::string_view unread_;  // Of `input_`.
  bool ended_ = false;
  std::unique_ptr<z_stream_s> gzip_;
  bool in_member_ = false;
  std::string output_;
};

}  // namespace tare::detail
