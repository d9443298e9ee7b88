#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tare/output_group.hpp"

namespace tare::detail {

/// Writes a file that appears whole or not at all. Until `commit`, an existing file is untouched;
/// a failure, or a kill where the file system has unnamed files, leaves nothing behind. A pipe or a
/// device such as /dev/stdout is written directly, and a terminal gets no control codes.
class AtomicFile {
 public:
  /// Throws `InvalidInput` if `path` cannot be created.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  /// Unbuffered, so pass large pieces. Throws `IoError`.
  void write(std::string_view bytes);
  /// Flushes to the disk, and gives the file its name or leaves that to this thread's
  /// `OutputGroup`. Throws `IoError`.
  void commit();

 private:
  friend struct StagedFiles;

  void name_temporarily();
  void replace_target();
  [[noreturn]] void fail() const;

  std::string name_;
  std::filesystem::path target_;     // Empty when writing directly.
  std::filesystem::path temporary_;  // Set while a temporary name exists.
  int descriptor_ = -1;
};

/// While it lives, this thread's files do not wait for its `OutputGroup`.
class OutsideOutputGroup {
 public:
  OutsideOutputGroup();
  OutsideOutputGroup(const OutsideOutputGroup&) = delete;
  OutsideOutputGroup& operator=(const OutsideOutputGroup&) = delete;
  ~OutsideOutputGroup();

 private:
  StagedFiles* group_;
};

/// Adds to the warnings of this thread's `OutputGroup`, if it has one.
void warn_of_output(const std::string& warning);

}  // namespace tare::detail
