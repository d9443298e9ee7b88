#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "tare/table.hpp"

namespace tare::detail {

/// Finds columns as a `Table` does, but in constant time: for a loop over many names. The table
/// must outlive it, and keep its columns and their names.
class ColumnIndex {
 public:
  explicit ColumnIndex(const Table& table);

  const Table& table() const { return *table_; }
  const Column* find(std::string_view name_or_number) const;
  const Column& at(std::string_view name_or_number) const;
  /// As `find`, which would also read a name such as "2" as a position.
  const Column* namesake(std::string_view name) const;

 private:
  const Table* table_;
  std::unordered_map<std::string_view, const Column*> exact_;
  std::unordered_map<std::string, const Column*> lowered_;
};

}  // namespace tare::detail
