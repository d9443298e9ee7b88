// One user's latest items, as a request brings them.

#include <charconv>
#include <utility>

#include "tare/recommend.hpp"

#include "core/checks.hpp"

namespace tare {
namespace {

using detail::require;

/// The number after the last colon, if there is one.
std::optional<float> value_in(std::string_view entry) {
  const std::size_t colon = entry.rfind(':');
  if (colon == std::string_view::npos) return {};
  float value = 0;
  const char* end = entry.data() + entry.size();
  const auto [stop, error] = std::from_chars(&entry[colon] + 1, end, value);
  if (error != std::errc() || stop != end) return {};
  return value;
}

}  // namespace

UserHistory parse_history(const FactorModel& model, const std::vector<std::string>& entries) {
  const auto known = [&](const std::string& id) { return model.item_ids().find(id) != kUnknown; };
  UserHistory history;
  std::size_t usable = 0;
  std::size_t valued = 0;
  for (const std::string& entry : entries) {
    const auto value = known(entry) ? std::nullopt : value_in(entry);
    history.items.push_back(value ? entry.substr(0, entry.rfind(':')) : entry);
    history.values.push_back(value.value_or(0));
    if (!known(history.items.back())) continue;
    usable += 1;
    valued += value ? 1 : 0;
  }
  require(valued == 0 || valued == usable, "`history`: give a value for every item or for none");
  if (valued == 0) history.values.clear();
  return history;
}

FoldedIn fold_in_user(Context& context, const FactorModel& model, const UserHistory& history) {
  require(history.values.empty() || history.values.size() == history.items.size(),
          "the history has {} values for {} items", history.values.size(), history.items.size());
  RatingLog log;
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < history.items.size(); ++i) {
    const std::string& item = history.items[i];
    if (model.item_ids().find(item) == kUnknown) {
      warnings.push_back(
          fmt::format("the model has no item '{}', so the history leaves it out", item));
      continue;
    }
    if (!history.values.empty()) {
      if (history.values[i] == 0 && !model.predicts_ratings()) continue;
      log.values.push_back(history.values[i]);
    }
    log.users.push_back(log.user_ids.add(history.user));
    log.items.push_back(log.item_ids.add(item));
    log.times.push_back(log.size());  // Only their order matters.
  }
  if (log.size() == 0) return {model, 0, std::move(warnings)};
  FoldedIn folded = fold_in_users(context, model, log, {.keep_past = true});
  folded.warnings.insert(folded.warnings.begin(), warnings.begin(), warnings.end());
  return folded;
}

}  // namespace tare
