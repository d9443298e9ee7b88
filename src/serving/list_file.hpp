#pragma once

// Ranked lists, written as a table or handed to a caller, a batch at a time.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "serving/recommender.hpp"

namespace tare::detail {

struct ListFile {
  std::vector<std::string> header;  ///< Four names, and a fifth if there are `marks`.
  Audience owners;                  ///< Whose each list is.
  const Ids& owner_ids;
  const Ids& listed_ids;
  std::vector<std::uint8_t> marks;  ///< For each list, or empty.
  Index length;
  Index batch;
  /// The lists that this process must make, if the processes cannot share them evenly.
  std::optional<UserRange> held;
};

using ListOutput = std::variant<std::filesystem::path, ListTaker>;

/// `make(first, lists)` fills in some lists from `first` on. Returns the number of their entries.
/// Writing a file is collective. A function gets all of the lists, and no other process takes part.
Index deliver_lists(Context& context, const ListOutput& output, const ListFile& file,
                    const std::function<void(Index, const ListSpans&)>& make);

}  // namespace tare::detail
