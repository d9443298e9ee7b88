#pragma once

// Named columns of typed cells: what Arrow, Parquet, .npy and the formats that fill a table have in
// common. Logs, tables, weights and ids are read from that alone.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/arrow_module.hpp"
#include "io/cells.hpp"
#include "io/layout.hpp"

namespace tare::detail {

struct TypedColumn {
  std::string name;
  Cells type;
  std::vector<Cells> batches;
  bool is_index = false;    ///< pandas' row labels, with no name. Such columns come last.
  bool is_untyped = false;  ///< Its categories are a text file's, and so may be numbers.
  int source = 0;           ///< Its place in the Arrow stream.
};

struct DataFrame {
  std::vector<TypedColumn> columns;
  std::vector<Index> batch_rows;
  bool has_header = true;
  std::shared_ptr<const void> owner;  ///< Of the cells.

  Index rows() const;
  /// The rows [first, last).
  DataFrame slice(Index first, Index last) const;
  /// Adds the rows of a frame with the same columns, but not its `owner`.
  void append(const DataFrame& other);
};

/// Enough for any rule that looks at a file's first rows.
inline constexpr Index kHeadRows = 1000;

struct TypedFile {
  DataFrame head;  ///< The first rows of the whole file.
  /// This process's rows. Given the numbers of some columns, the others may be left null.
  std::function<DataFrame(const std::vector<int>&)> share;
  std::shared_ptr<const ArrowFiles> files;  ///< If it is Parquet or Arrow files.
};

/// Takes the options and the processes from its argument.
using OpenTyped = std::function<TypedFile(const FileText&)>;

/// Of a frame that every process has whole.
TypedFile in_memory(const FileText& text, const DataFrame& frame);

DataFrame frame_of(Table table);
/// Takes the stream over. `name` is for messages.
DataFrame frame_of(ArrowArrayStream* stream, std::string_view name);

/// Only a table's layout has the columns that are `is_index`.
Layout layout_of(const DataFrame& head, Kind kind);

}  // namespace tare::detail
