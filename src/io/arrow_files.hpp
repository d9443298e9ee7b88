#pragma once

// Parquet and Arrow files, and folders of them.

#include <filesystem>
#include <optional>

#include "io/arrow_module.hpp"
#include "io/frame.hpp"

namespace tare::detail {

/// By the content.
std::optional<ArrowFormat> arrow_format_of(std::string_view bytes);
/// By the name, for a file that is to be written.
std::optional<ArrowFormat> arrow_format_for(const std::filesystem::path& path);

/// Throws `InvalidInput` with the way to get it if it is missing. `file` is for that message.
const ArrowModule& arrow_module(std::string_view file, ArrowFormat format);

/// These read the schema and the first rows, and are collective.
OpenTyped open_arrow_file(const FileText& bytes);
/// All the files below the folder that `named` names, in the order of their paths.
OpenTyped open_arrow_folder(const FileText& named);

}  // namespace tare::detail
