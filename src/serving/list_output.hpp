#pragma once

#include <variant>

#include "serving/list_file.hpp"

namespace tare::detail {

/// Where lists go as they are made: to a file, or to a caller's function.
using ListOutput = std::variant<std::filesystem::path, ListTaker>;

/// As `write_lists`. A function gets all of the lists, and no other process takes part.
Index deliver_lists(Context& context, const ListOutput& output, const ListFile& file,
                    const std::function<void(Index, const ListSpans&)>& make);

}  // namespace tare::detail
