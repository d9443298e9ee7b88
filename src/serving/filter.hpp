#pragma once

// A `Filter` with its ids looked up.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tare/filter.hpp"

namespace tare::detail {

using Warnings = std::vector<std::string>;

/// 1 for each of `ids` that the filter's two lists allow; empty if it has neither.
std::vector<std::uint8_t> allowed_ids(const Filter& filter, const Ids& ids, Warnings& warnings);

struct FilterIndex {
  /// `model_users` name the users of `filter.deny_pairs` if that has no ids of its own.
  FilterIndex(const Filter& filter, std::shared_ptr<const Ids> ranked, const Ids& model_users,
              Warnings& warnings);

  /// Appends the items that are denied to this user alone.
  void add_denied(std::string_view user, std::vector<std::int32_t>& items) const;

  std::shared_ptr<const Ids> ids;
  std::vector<std::uint8_t> allowed;  ///< As from `allowed_ids`.
  Ids users;
  std::vector<std::pair<std::int32_t, std::int32_t>> pairs;  ///< Of `users` and `ids`, ascending.
};

/// Both filters of a request.
class RequestFilter {
 public:
  RequestFilter(const Filter& filter, const PreparedFilter& prepared,
                const std::shared_ptr<const Ids>& ranked, const Ids& model_users,
                Warnings& warnings);

  /// On the host; empty if everything is allowed.
  const std::vector<std::uint8_t>& allowed() const { return own_.allowed; }
  bool has_pairs() const { return !own_.pairs.empty() || (prepared_ && !prepared_->pairs.empty()); }
  /// The items that are denied to this user alone, ascending.
  std::vector<std::int32_t> denied(std::string_view user) const;

 private:
  FilterIndex own_;
  std::shared_ptr<const FilterIndex> prepared_;
};

}  // namespace tare::detail
