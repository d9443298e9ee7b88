#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tare/fields.hpp"

namespace tare::cli {

/// A command's result: an object, in the order that people should read it.
using Report = nlohmann::ordered_json;

/// For people: a line for each value, list or flat object, and a table for each list of objects.
std::string as_text(const Report& report);
std::string as_json(const Report& report);

/// The fields that are set, by name, with `_` for a dot.
Report report_of(const Fields& table);

/// The double with the float's shortest decimal form, so that 0.1F is reported as 0.1.
double shortest(float value);

/// Escapes the control codes in text that came from a user's files.
std::string printable(std::string_view text);

}  // namespace tare::cli
