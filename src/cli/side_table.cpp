#include "side_table.hpp"

#include <vector>

namespace tare::cli {

void SideTable::declare_for_training(Flags& flags) {
  flags.input("--" + side_ + "-features", path_,
              "A table with a row for each " + side_ + ": an id, numbers and categories",
              Need::optional);
  flags.add(nested(side_, {find_field(fields(options_), "id_column")}));
  flags.add(nested(side_, fields(options_.features) +
                              Fields{find_field(fields(options_), "value_separator")}),
            {{side_ + ".standardize", "--" + side_ + "-no-standardize"}});
}

std::vector<std::string> SideTable::encoding_flags() const {
  std::vector<std::string> names = {"columns",        "categorical",     "max-levels",
                                    "no-standardize", "value-separator", "leave-out"};
  for (std::string& name : names) name = fmt::format("--{}-{}", side_, name);
  return names;
}

void SideTable::refuse_unused_flags(const Job& job) const {
  if (given()) return;
  std::vector<std::string> names = encoding_flags();
  names.push_back("--" + side_ + "-id-column");
  job.refuse(names, "needs --" + side_ + "-features");
}

std::optional<SideFeatures> SideTable::fit(Job& job, const Inputs& inputs,
                                           const FeatureEncoder& inherited) const {
  if (!given()) return std::nullopt;
  const bool follows = !inherited.columns.empty() && !job.given_any(encoding_flags());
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
