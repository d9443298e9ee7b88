#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tare::detail {

/// Writes a file that appears whole or not at all. Until `commit`, an existing file is untouched;
/// a failure, or a kill where the file system has unnamed files, leaves nothing behind. A pipe or a
/// device such as /dev/stdout is written directly, and a terminal gets no control codes.
class AtomicFile {
 public:
  /// Throws `InvalidInput` if `path` cannot be created.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Unbuffered, so pass large pieces. Throws `IoError`.
  void write(std::string_view bytes);
  /// Flushes to the disk and gives the file its name. Throws `IoError`.
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string name_;
  std::filesystem::path target_;     // Empty when writing directly.
  std::filesystem::path temporary_;  // Set while a temporary name exists.
  int descriptor_ = -1;
};

}  // namespace tare::detail
