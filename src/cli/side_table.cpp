#include "side_table.hpp"

#include <algorithm>
#include <vector>

namespace tare::cli {
namespace {

// Whether `options` ask for what `encoder` does, as a command line that is run every day does.
bool agrees_with(const FeatureOptions& options, const FeatureEncoder& encoder) {
  const auto& columns = encoder.columns;
  const auto used = [&](const std::string& name) {
    return std::ranges::count(columns, name, &EncodedColumn::name) > 0;
  };
  const auto agrees = [&](const EncodedColumn& column) {
    if (column.categorical) return true;
    return std::ranges::count(options.categorical, column.name) == 0 &&
           (options.standardize || (column.mean == 0 && column.deviation == 1));
  };
  return (options.columns.empty() || options.columns.size() == columns.size()) &&
         std::ranges::all_of(options.columns, used) &&
         std::ranges::none_of(options.leave_out, used) && std::ranges::all_of(columns, agrees);
}

}  // namespace

void SideTable::declare_for_training(Flags& flags) {
  flags.input("--" + side_ + "-features", path_,
              "A table with a row for each " + side_ + ": an id, numbers and categories",
              Need::optional);
  const Fields own = fields(options_);
  companions_ =
      flags.add(nested(side_, Fields{find_field(own, "id_column")} + fields(options_.features) +
                                  Fields{find_field(own, "value_separator")}),
                {{side_ + ".standardize", "--" + side_ + "-no-standardize"}});
}

void SideTable::refuse_unused_flags(const Job& job) const {
  if (!given()) job.refuse(companions_, "needs --" + side_ + "-features");
}

std::optional<SideFeatures> SideTable::fit(Job& job, const Inputs& inputs,
                                           const FeatureEncoder& inherited) const {
  if (!given()) return std::nullopt;
  const bool follows = !inherited.columns.empty() && agrees_with(options_.features, inherited) &&
                       !job.given_any({"--" + side_ + "-value-separator"});
  try {
    return read_side_features(path_, options_, inputs.whole(job, path_),
                              follows ? &inherited : nullptr);
  } catch (const InvalidInput& error) {
    std::string message = error.what();  // Each side has its own flag.
    if (const auto at = message.find("`max_levels`"); at != std::string::npos) {
      message.insert(at + 1, side_ + ".");
    }
    throw InvalidInput(message);
  }
}

}  // namespace tare::cli
