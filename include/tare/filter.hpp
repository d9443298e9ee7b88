#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/factor_model.hpp"
#include "tare/ratings.hpp"

namespace TARE_API tare {

namespace detail {
struct FilterIndex;
}  // namespace detail

/// Which ids a result may hold. Ids that the model does not know are counted in a warning.
struct Filter {
  /// If set, only these. An empty list allows nothing.
  std::optional<std::vector<std::string>> allow;
  /// Never these, even if they are allowed.
  std::vector<std::string> deny;
  /// A deny list for each user: a row's user never gets its item. Values and times are not used.
  RatingsView deny_pairs;
};

/// A filter whose ids are looked up once, for many requests. It is immutable, copies share it, and
/// it suits every model with the same items. A call on any other throws `InvalidInput`.
class PreparedFilter {
 public:
  /// Allows everything.
  PreparedFilter() = default;
  PreparedFilter(const FactorModel& model, const Filter& filter);

  /// Counts the ids that the model does not know.
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// For the library's own use.
  const std::shared_ptr<const detail::FilterIndex>& index() const { return index_; }

 private:
  std::vector<std::string> warnings_;
  std::shared_ptr<const detail::FilterIndex> index_;
};

}  // namespace tare
