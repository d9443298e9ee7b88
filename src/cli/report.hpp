#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "tare/fields.hpp"

namespace tare::cli {

/// A command's result: an object, in the order that people should read it.
using Report = nlohmann::ordered_json;

/// For people: a line for each value, list or flat object, and a table for each list of objects.
std::string as_text(const Report& report);
std::string as_json(const Report& report);

/// A report's first entry, `items`, which may be too long to hold. Its rows go to standard output a
/// batch at a time. In text, a later batch may widen a column.
class ItemList {
 public:
  explicit ItemList(bool json) : json_(json) {}

  void add(Report row);
  /// What is left to print: the last rows, and then the JSON's other entries, which are `rest`.
  std::string finish(const Report& rest);

 private:
  std::string take_rows();

  bool json_;
  bool started_ = false;
  Report rows_ = Report::array();
  std::vector<std::size_t> widths_;
};

/// The fields that are set, by name, with `_` for a dot.
Report report_of(const Fields& table);

/// The double with the float's shortest decimal form, so that 0.1F is reported as 0.1.
double shortest(float value);

/// Escapes the control codes in text that came from a user's files.
std::string printable(std::string_view text);

}  // namespace tare::cli
