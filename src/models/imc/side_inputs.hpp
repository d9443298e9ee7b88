#pragma once

// One side of a fit: the caller's features joined to the log, and the finished side of the model.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tare/imc.hpp"

#include "models/factorization/factor_data.hpp"
#include "models/imc/equations.hpp"

namespace tare::detail {

/// What default penalties and starting values need to know of features.
struct FeatureScale {
  double square_length = 1;  ///< The mean of |x|^2.
  double width = 1;
};

class SideInputs {
 public:
  /// Borrows `options`, whose gamma may change between calls. `what` is "user" or "item".
  SideInputs(Queue& queue, const FeaturesView& features, const IdSpace& log,
             const ImcSideOptions& options, std::uint64_t seed, std::string_view what,
             std::vector<std::string>& warnings);

  /// The log's ids, and then those that only have features.
  const Ids& ids() const { return *ids_; }
  bool has_features() const { return inputs_.columns > 0; }
  bool has_identities() const { return !has_features() || options_.identity; }
  /// Of the features after their map, or of the identities if there are none.
  FeatureScale scale() const { return scale_; }
  FeatureScale identity_scale() const { return {1, static_cast<double>(trained_)}; }
  float default_gamma() const;
  std::uint64_t fingerprint(std::uint64_t previous) const;

  /// The design of the log's ids. It first maps the features if gamma has changed, which ends the
  /// life of earlier designs.
  Design training_design(Columns columns, Span<const float> scales);
  /// The factors of all ids.
  Embedding embed_all(const LinearSide& side) const;

  /// Uses the map of `start` if it is of these options, since its weights suit no other.
  void take_map(const FactorSide& start);
  /// Copies what `start`, a side of a model of the same rank, has of these features and ids.
  void start_from(const FactorSide& start, const LinearSide& side) const;
  FactorSide snapshot(const LinearSide& side, bool ratings) const;

 private:
  std::vector<std::int32_t> join(const FeaturesView& features, const IdSpace& log,
                                 std::vector<std::string>& warnings);
  void measure();
  bool is_mapped() const { return options_.map.kind != MapKind::none; }
  FeatureSpan features() const { return (is_mapped() ? mapped_ : inputs_).span(); }

  Queue& queue_;
  const ImcSideOptions& options_;
  std::uint64_t seed_;
  std::string_view what_;
  std::shared_ptr<Ids> ids_;
  std::int32_t trained_;
  FeatureBlock inputs_;
  FeatureBlock mapped_;
  FeatureScale scale_;
  FeatureProjection projection_;  // Without its weights.
};

}  // namespace tare::detail
