#include "io/output_file.hpp"

#include <new>
#include <string>

#define ZLIB_CONST
#include <zlib.h>

#include "core/text.hpp"
#include "io/byte_stream.hpp"

namespace tare::detail {
namespace {

constexpr std::size_t kDeflatedPiece = 1 << 18;

}  // namespace

OutputFile::OutputFile(const std::filesystem::path& path) : file_(path) {
  if (lowered(path.extension().string()) != ".gz") return;
  const auto end = [](z_stream* stream) {
    deflateEnd(stream);
    delete stream;
  };
  gzip_ = {new z_stream{}, end};
  constexpr int kMemoryLevel = 8;  // zlib's default.
  if (deflateInit2(gzip_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

void OutputFile::compress(std::string_view bytes, int flush) {
  gzip_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  gzip_->avail_in = bytes.size();
  std::string piece(kDeflatedPiece, 0);
  do {
    gzip_->next_out = reinterpret_cast<Bytef*>(piece.data());
    gzip_->avail_out = piece.size();
    deflate(gzip_.get(), flush);
    file_.write({piece.data(), piece.size() - gzip_->avail_out});
  } while (gzip_->avail_out == 0);
}

void OutputFile::write(std::string_view bytes) {
  if (!gzip_) return file_.write(bytes);
  for (std::size_t at = 0; at < bytes.size(); at += kDeflatedPiece) {
    compress(bytes.substr(at, kDeflatedPiece), Z_NO_FLUSH);
  }
}

void OutputFile::commit() {
  if (gzip_) compress({}, Z_FINISH);
  file_.commit();
}

}  // namespace tare::detail
