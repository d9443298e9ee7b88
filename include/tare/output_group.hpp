#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tare/export.hpp"

namespace TARE_API tare {

namespace detail {
struct StagedFiles;
}  // namespace detail

/// Makes several files appear together or not at all. While a group is open, each file that Tare
/// writes on this thread is held back until `commit`; without it, old files stay as they were.
/// Checkpoints, pipes and devices are written at once. A group inside another commits into it.
class OutputGroup {
 public:
  OutputGroup();
  OutputGroup(const OutputGroup&) = delete;
  OutputGroup& operator=(const OutputGroup&) = delete;
  ~OutputGroup();

  /// Lets files be written in a folder that is made, if it is missing, only by `commit`.
  void add_folder(const std::filesystem::path& folder);
  /// Gives every file its name. Throws `IoError`.
  void commit();

  /// Whether one of the files was this process's standard output.
  bool wrote_standard_output() const;
  /// Counts, for each CSV file, the cells that were marked so that a spreadsheet does not run them.
  const std::vector<std::string>& warnings() const;

 private:
  std::unique_ptr<detail::StagedFiles> staged_;
};

}  // namespace tare
