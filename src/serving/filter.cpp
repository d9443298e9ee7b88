#include "serving/filter.hpp"

#include <algorithm>
#include <functional>

#include "core/checks.hpp"
#include "models/factorization/factor_data.hpp"

namespace tare {
namespace detail {

std::vector<std::uint8_t> allowed_ids(const Filter& filter, const Ids& ids, Warnings& warnings) {
  if (!filter.allow && filter.deny.empty()) return {};
  std::vector<std::uint8_t> mask(ids.size(), filter.allow ? 0 : 1);
  const auto mark = [&](const std::vector<std::string>& list, bool allowed) {
    std::vector<std::string_view> unknown;
    for (const std::string& id : list) {
      const std::int32_t index = ids.find(id);
      if (index == kUnknown) {
        unknown.emplace_back(id);
      } else {
        mask[index] = allowed ? 1 : 0;
      }
    }
    if (unknown.empty()) return;
    warnings.push_back(fmt::format("the model does not know {} of the ids to {}, such as '{}'",
                                   unknown.size(), allowed ? "allow" : "deny", unknown.front()));
  };
  if (filter.allow) mark(*filter.allow, true);
  mark(filter.deny, false);
  return mask;
}

FilterIndex::FilterIndex(const Filter& filter, std::shared_ptr<const Ids> ranked,
                         const Ids& model_users, Warnings& warnings)
    : ids(std::move(ranked)), allowed(allowed_ids(filter, *ids, warnings)) {
  const RatingsView& log = filter.deny_pairs;
  if (log.size() == 0) return;
  users = log.user_ids != nullptr ? *log.user_ids : model_users;
  const auto host = kernels::open_cpu_queue({.threads = 1});
  const DeviceRatings rows(*host, log, space_of(users), space_of(*ids));
  for (Index row = 0; row < rows.size(); ++row) {
    if (rows.items[row] != kUnknown) pairs.emplace_back(rows.users[row], rows.items[row]);
  }
  std::ranges::sort(pairs);
  if (std::ssize(pairs) == rows.size()) return;
  warnings.push_back(fmt::format("the model does not know the item in {} of the {} pairs to deny",
                                 rows.size() - std::ssize(pairs), rows.size()));
}

void FilterIndex::add_denied(std::string_view user, std::vector<std::int32_t>& items) const {
  const std::int32_t index = users.find(user);
  if (index == kUnknown) return;
  const auto user_of = [](const auto& pair) { return pair.first; };
  for (const auto& pair : std::ranges::equal_range(pairs, index, {}, user_of)) {
    items.push_back(pair.second);
  }
}

RequestFilter::RequestFilter(const Filter& filter, const PreparedFilter& prepared,
                             const std::shared_ptr<const Ids>& ranked, const Ids& model_users,
                             Warnings& warnings)
    : own_(filter, ranked, model_users, warnings), prepared_(prepared.index()) {
  if (!prepared_) return;
  require(prepared_->ids == ranked || *prepared_->ids == *ranked,
          "the filter was prepared for a model with other items; prepare it again for this one");
  if (own_.allowed.empty()) {
    own_.allowed = prepared_->allowed;
  } else if (!prepared_->allowed.empty()) {
    std::ranges::transform(own_.allowed, prepared_->allowed, own_.allowed.begin(),
                           std::bit_and<std::uint8_t>());
  }
}

std::vector<std::int32_t> RequestFilter::denied(std::string_view user) const {
  std::vector<std::int32_t> items;
  own_.add_denied(user, items);
  if (prepared_) prepared_->add_denied(user, items);
  std::ranges::sort(items);
  return items;
}

}  // namespace detail

PreparedFilter::PreparedFilter(const FactorModel& model, const Filter& filter)
    : index_(std::make_shared<const detail::FilterIndex>(filter, model.data().items.ids,
                                                         model.user_ids(), warnings_)) {}

}  // namespace tare
