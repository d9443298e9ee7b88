#include "jobs/weigh_settings.hpp"

#include "core/checks.hpp"

namespace tare::detail {
namespace {

bool is_among(const Words& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Without the struct that it is nested in.
std::string own_name(const Field& field) { return field.name.substr(field.name.rfind('.') + 1); }

template <class Step>
void add_settings(Words& names) {
  Step step;
  for (const Field& field : fields(step)) names.push_back(own_name(field));
}

}  // namespace

bool is_matching(Method method) { return method >= Method::soft && method <= Method::rake; }
bool is_ratio(Method method) { return method >= Method::kde && method <= Method::discrepancy; }

GivenSettings::GivenSettings(const WeighOptions& options) : names_(changed_fields(options)) {
  if (!options.edges.empty()) names_.emplace_back("edges");
}

bool GivenSettings::any(const Words& names) const {
  return std::ranges::find_first_of(names_, names) != names_.end();
}

bool GivenSettings::all_among(const Words& names) const {
  return std::ranges::all_of(names_, [&](const auto& name) { return is_among(names, name); });
}

void GivenSettings::excuse(const Words& names) {
  std::erase_if(names_, [&](const std::string& name) { return is_among(names, name); });
}

void GivenSettings::refuse(const Words& names, std::string_view reason) const {
  for (const std::string& name : names) require(!is_among(names_, name), "`{}` {}", name, reason);
}

void GivenSettings::refuse_all_but(const Words& names, std::string_view user) const {
  for (const std::string& name : names_) {
    require(is_among(names, name), "`{}` does not apply to {}", name, user);
  }
}

Words bin_settings() { return {"coordinates", "bins", "binning", "edges", "time_unit"}; }

Words settings_of(Method method) {
  Words names{"categorical", "leave_out", "base_column", "learner", "seed"};
  if (method != Method::automatic) names.emplace_back("method");
  if (method == Method::chosen) names.emplace_back("adapt");
  if (method == Method::chosen || method == Method::rule) return names;
  add_settings<AdjustOptions>(names);
  if (method == Method::automatic) return names;

  names.insert(names.end(), {"coordinates", "for_new_rows"});
  if (method == Method::recency) {
    add_settings<RecencyOptions>(names);
    return names;
  }
  names.insert(names.end(), {"columns", "edges", "target_column", "target_weights"});
  add_settings<CoordinateOptions>(names);
  if (is_ratio(method)) {
    add_settings<RatioOptions>(names);
  } else {
    add_settings<MatchOptions>(names);
    names.insert(names.end(), {"means", "max_levels", "target_size"});
  }
  return names;
}

void pass_settings(WeighOptions options, const Fields& step) {
  const Words given = changed_fields(options);
  const Fields table = fields(options);
  for (const Field& field : step) {
    if (is_among(given, own_name(field))) field.set(find_field(table, own_name(field)).get());
  }
}

}  // namespace tare::detail
