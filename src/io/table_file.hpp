#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/arrow_export.hpp"
#include "io/arrow_module.hpp"
#include "io/output_file.hpp"
#include "io/row_text.hpp"

namespace tare::detail {

/// The coding of the rows that a `TableFile` of this name takes.
RowCoding coding_for(const std::filesystem::path& path);

/// An `OutputFile` of rows: Parquet or Arrow if its name says so, and otherwise CSV with a header.
class TableFile {
 public:
  TableFile(const std::filesystem::path& path, const std::vector<OutputColumn>& columns);

  /// Whole rows, from a `RowText`.
  void write(std::string_view rows);
  void commit();

  /// The cells of the header that got an apostrophe.
  Index marked() const { return marked_; }

 private:
  void write_batch();

  OutputFile file_;
  Index marked_ = 0;
  std::unique_ptr<ArrowEncoder> encoder_;  // Null for CSV.
  ArrowBatch batch_;
};

}  // namespace tare::detail
