#pragma once

// A text of the application's own that travels in a model's file, such as the type of its ids.
// Loading passes over it.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tare/export.hpp"
#include "tare/model.hpp"
#include "tare/model_file.hpp"

namespace TARE_API tare {

/// `model.bytes()` with the note. An empty note adds nothing.
std::vector<std::byte> bytes_with_note(const Model& model, std::string_view note);

/// `model.save(path)` likewise.
void save_with_note(const Model& model, const std::filesystem::path& path, std::string_view note);

/// Empty if there is none. It skips the arrays, so it is for `load_model` to check the file.
std::string read_note(const ModelSource& source);

/// Whether it starts as a model of any kind does, as opposed to word vectors, say.
bool is_model_file(const ModelSource& source);

}  // namespace tare
