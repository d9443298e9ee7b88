#pragma once

// Ranked lists as a table, written a batch at a time.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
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

/// `make(first, lists)` fills in some lists from `first` on. Returns the rows written. Collective.
Index write_lists(Context& context, const std::filesystem::path& path, const ListFile& file,
                  const std::function<void(Index, const ListSpans&)>& make);

}  // namespace tare::detail
