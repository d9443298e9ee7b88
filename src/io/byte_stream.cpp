// zlib's own `gzread` would pass in silence over anything that follows the gzip data.

#include "io/byte_stream.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "core/checks.hpp"

namespace tare::detail {
namespace {

constexpr std::size_t kInputBytes = 64 << 10;
constexpr std::size_t kOutputBytes = 1 << 20;

}  // namespace

ByteStream::ByteStream(const std::filesystem::path& path)
    : name_(input_name(path)),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) refuse("cannot read {}: {}", name_, std::generic_category().message(errno));
}

ByteStream::~ByteStream() {
  if (gzip_) inflateEnd(gzip_.get());
  close(descriptor_);
}

bool ByteStream::has_input() {
  if (!unread_.empty()) return true;
  input_.resize(kInputBytes);
  std::size_t size = 0;
  while (size < kInputBytes && !ended_) {
    const ssize_t count = read(descriptor_, &input_[size], kInputBytes - size);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      const std::error_code error(errno, std::generic_category());
      require(error != std::errc::is_a_directory, "cannot read {}: it is a folder", name_);
      throw IoError(fmt::format("cannot read {}: {}", name_, error.message()));
    }
    ended_ = count == 0;
    size += count;
  }
  unread_ = {input_.data(), size};
  return size > 0;
}

// Another member may follow one, and zeros may pad the end.
bool ByteStream::starts_member() {
  if (has_input() && unread_[0] != '\0') return inflateReset(gzip_.get()) == Z_OK;
  for (; has_input(); unread_ = {}) {
    require(unread_.find_first_not_of('\0') == unread_.npos, "{}: the gzip data is damaged", name_);
  }
  return false;
}

std::string_view ByteStream::next() {
  const bool is_first = input_.empty();
  if (has_input() && is_first && unread_.starts_with(kGzipMagic)) {
    gzip_ = std::make_unique<z_stream>();
    if (inflateInit2(gzip_.get(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
    output_.resize(kOutputBytes);
  }
  if (!gzip_) return std::exchange(unread_, {});
  gzip_->next_out = reinterpret_cast<Bytef*>(output_.data());
  gzip_->avail_out = kOutputBytes;
  while (gzip_->avail_out > 0 && (in_member_ || starts_member())) {
    gzip_->avail_in = has_input() ? unread_.size() : 0;
    gzip_->next_in = reinterpret_cast<const Bytef*>(unread_.data());
    const int status = inflate(gzip_.get(), Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END, "{}: the gzip data is {}", name_,
            status == Z_BUF_ERROR ? "cut short" : "damaged");
    unread_.remove_prefix(unread_.size() - gzip_->avail_in);
    in_member_ = status == Z_OK;
  }
  return {output_.data(), kOutputBytes - gzip_->avail_out};
}

}  // namespace tare::detail
