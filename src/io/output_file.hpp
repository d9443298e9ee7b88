#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "core/atomic_file.hpp"

struct z_stream_s;

namespace tare::detail {

/// An `AtomicFile` that is compressed with gzip if its name ends in .gz.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);

  void write(std::string_view bytes);
  void commit();

 private:
  void compress(std::string_view bytes, int flush);

  AtomicFile file_;
  std::shared_ptr<z_stream_s> gzip_;
};

}  // namespace tare::detail
