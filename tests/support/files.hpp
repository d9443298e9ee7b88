#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tare::test {

/// A new, empty folder that is removed with the object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  /// Creates a file in the folder, and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view content) const;
  std::string read(std::string_view name) const;
  /// The names in the folder, sorted.
  std::vector<std::string> list() const;

 private:
  std::filesystem::path path_;
};

/// The checkout that the tests were built from.
std::filesystem::path source_folder();

/// The public data sets: TARE_DATA_DIR, or an empty path if it is not set.
std::filesystem::path data_folder();

}  // namespace tare::test

#define TARE_SKIP_WITHOUT_DATA() \
  if (::tare::test::data_folder().empty()) GTEST_SKIP() << "TARE_DATA_DIR is not set"
