#pragma once

// ALS and Gibbs sampling, one parameter at a time (Rendle 2012). A change s in a parameter turns
// the error e of each row that has its feature into e + h s, so the best value, and the posterior,
// follow from sums down the feature's column.
//
// The slopes h of one feature's parameters do not depend on each other's values. So one pass down
// the column, which sums the products of all their slopes, serves a whole panel of them in turn.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "fm/row.hpp"

// The arrays below stay in registers only if their loops are unrolled.
#if defined(__CUDA_ARCH__)
#define TARE_UNROLLED _Pragma("unroll")
#elif defined(__CUDACC__)
#define TARE_UNROLLED
#else
#define TARE_UNROLLED _Pragma("GCC unroll 64")
#endif

namespace tare::kernels::fm {

struct alignas(8) RowState {
  float error;   ///< Score - target.
  float weight;  ///< c.
};

/// A normal prior. ALS has the mean 0, and its penalty as the precision.
struct Prior {
  float precision = 0;
  float mean = 0;
};

/// The s that minimises a s^4 + 2 b s^3 + c s^2 + 2 d s, for a > 0.
TARE_HOST_DEVICE inline double quartic_minimum(double a, double b, double c, double d) {
  // With s = t - shift, the derivative is proportional to t^3 + 3 p t + 2 q. The function is even
  // in t but for the term in q, so its least value is at the outer root on the far side from q.
  const double shift = b / (2 * a);
  const double p = c / (6 * a) - shift * shift;
  const double q = shift * shift * shift - shift * c / (4 * a) + d / (4 * a);
  const double discriminant = q * q + p * p * p;
  double distance = 0;
  if (discriminant > 0) {
    const double root = std::cbrt(std::fabs(q) + std::sqrt(discriminant));
    distance = 2 * std::fabs(q) / (root * root + p + p * p / (root * root));  // = root - p / root
  } else if (p < 0) {
    const double radius = std::sqrt(-p);
    distance = 2 * radius * std::cos(std::acos(std::fmin(std::fabs(q) / (-p * radius), 1.0)) / 3);
  }
  return -std::copysign(distance, q) - shift;
}

/// The parameters that one pass updates: some columns of V, with or without w.
struct Panel {
  static constexpr int kWidest = 8;

  SparseSpan columns;  ///< The data's transpose: a row for each feature.
  Span<RowState> states;
  /// Rows x `width`: q in the panel's columns. Under the field mask it lacks the part from the
  /// field that is being updated.
  Span<float> sums;
  MachineShape shape;
  Span<float> parameters;
  /// Laid out as the parameters: standard normal draws for Gibbs sampling. Empty under ALS.
  Span<const float> noise;
  /// The features [block_bounds[b], block_bounds[b + 1]) share column b of `priors`, whose row 0 is
  /// for w, and row t + 1 for column t of V.
  Span<const std::int32_t> block_bounds;
  MatrixSpan<const Prior> priors;
  const double* noise_precision = nullptr;
  Index first = 0;      ///< The first column of V.
  int width = 0;        ///< 0, 4 or 8, with V's padding.
  bool linear = false;  ///< Whether it has w. Under the diagonal form, w needs a panel of its own.
  /// A draw's mean lies this many times as far as the mode, and its spread keeps the posterior as
  /// it is (Adler 1981). Above 1, the samples' errors partly cancel.
  float reach = 1;

  TARE_HOST_DEVICE float* factors(std::int32_t feature) const {
    return parameters.data() + shape.factor(feature) + first;
  }
};

/// Over rows: sums = x V, in the panel's columns.
struct StartPanel {
  SparseSpan rows;
  MatrixSpan<const float> factors;
  MatrixSpan<float> sums;

  template <int Width>
  TARE_HOST_DEVICE void sum_row(Index row) const {
    Pack<Width> sum;
    for (Index e = rows.offsets[row]; e < rows.offsets[row + 1]; ++e) {
      const auto v = PlainAccess::load<Width>(factors.row(rows.columns[e]), Width);
      for (int t = 0; t < Width; ++t) sum.at[t] += rows.values[e] * v.at[t];
    }
    *reinterpret_cast<Pack<Width>*>(sums.row(row)) = sum;
  }

  TARE_HOST_DEVICE void operator()(Index row) const {
    if (sums.columns == Panel::kWidest) return sum_row<Panel::kWidest>(row);
    sum_row<MachineShape::kPadding>(row);
  }
};

/// The update of one feature's parameters in a panel. An entry x has the terms z = (h, u, e): a
/// slope for each column of V, the slope u = x of w, and its row's error. Under the diagonal form
/// an error becomes e + h s + x^2 s^2, and u is x^2.
template <PairForm Form, int Width>
struct FeatureUpdate {
  static constexpr PairForm kForm = Form;
  static constexpr int kWidth = Width;
  static constexpr int kExtra = Width;      ///< The place of u in z.
  static constexpr int kError = Width + 1;  ///< That of e.
  using Factors = Pack<Width == 0 ? 1 : Width>;

  /// The sums of c z_i z_j for i <= j, but for that of e^2.
  struct Moments {
    static constexpr int kTerms = kError * (kError + 3) / 2;
    float terms[kTerms] = {};

    TARE_HOST_DEVICE static constexpr int place(int i, int j) { return j * (j + 1) / 2 + i; }
    TARE_HOST_DEVICE float operator()(int i, int j) const { return terms[place(i, j)]; }
    TARE_HOST_DEVICE friend Moments operator+(Moments a, const Moments& b) {
      TARE_UNROLLED
      for (int i = 0; i < kTerms; ++i) a.terms[i] += b.terms[i];
      return a;
    }
  };

  /// What the steps need to know besides the rows. The arrays are in the order of z.
  struct Start {
    Factors factors;
    float linear = 0;
    float noise_precision = 0;
    float normals[Width + 1] = {};
    Prior priors[Width + 1];
  };

  struct Change {
    Factors from;
    Factors steps;
    float extra = 0;  ///< The errors move by this times u.
  };

  /// Of one column of V, or of a vector of them.
  template <class T>
  TARE_HOST_DEVICE static T slope(const T& sum, float x, const T& value) {
    if constexpr (Form == PairForm::standard) return x * (sum - value * x);
    return (Form == PairForm::diagonal ? 2 * x : x) * sum;
  }

  TARE_HOST_DEVICE static float extra_slope(float x) {
    return Form == PairForm::diagonal ? x * x : x;
  }

  TARE_HOST_DEVICE static Start start(const Panel& panel, std::int32_t feature) {
    const MachineShape& shape = panel.shape;
    const Index block = count_at_most(panel.block_bounds, feature) - 1;
    const bool draws = !panel.noise.empty();
    Start old;
    if constexpr (Width > 0) old.factors = PlainAccess::load<Width>(panel.factors(feature), Width);
    old.linear = panel.parameters[shape.linear(feature)];
    old.noise_precision = static_cast<float>(*panel.noise_precision);
    old.normals[kExtra] = draws ? panel.noise[shape.linear(feature)] : 0;
    old.priors[kExtra] = panel.priors(0, block);
    TARE_UNROLLED
    for (int t = 0; t < Width; ++t) {
      const Index column = panel.first + t;
      old.normals[t] = draws ? panel.noise[shape.factor(feature) + column] : 0;
      old.priors[t] = panel.priors(column < shape.rank ? column + 1 : 0, block);
    }
    return old;
  }

  /// The steps, of w first, each to its best value or to a draw from its posterior.
  TARE_HOST_DEVICE static Change solve(const Panel& panel, const Start& old, const Moments& sums) {
    float pulls[Width + 1];  // The sums of c z_i e, as the errors change.
    TARE_UNROLLED
    for (int i = 0; i <= Width; ++i) pulls[i] = sums(i, kError);
    Change change{old.factors};
    if (panel.linear) {
      change.extra = step_of(panel, old, kExtra, old.linear, sums(kExtra, kExtra), pulls[kExtra]);
      TARE_UNROLLED
      for (int t = 0; t < Width; ++t) pulls[t] += change.extra * sums(t, kExtra);
    }
    TARE_UNROLLED
    for (int t = 0; t < Width; ++t) {
      if (panel.first + t >= panel.shape.rank) continue;
      const float step = Form == PairForm::diagonal
                             ? quartic_step(old, t, sums, pulls[t], pulls[kExtra])
                             : step_of(panel, old, t, old.factors.at[t], sums(t, t), pulls[t]);
      change.steps.at[t] = step;
      if constexpr (Form == PairForm::diagonal) change.extra += step * step;
      TARE_UNROLLED
      for (int j = t + 1; j <= Width; ++j) {
        pulls[j] += step * sums(t, j);
        if constexpr (Form == PairForm::diagonal) pulls[j] += step * step * sums(j, kExtra);
      }
    }
    return change;
  }

  TARE_HOST_DEVICE static void commit(const Panel& panel, std::int32_t feature,
                                      const Change& change) {
    if constexpr (Width > 0) PlainAccess::add(panel.factors(feature), Width, change.steps);
    if (panel.linear) panel.parameters[panel.shape.linear(feature)] += change.extra;
  }

 private:
  TARE_HOST_DEVICE static float step_of(const Panel& panel, const Start& old, int i, float value,
                                        float squares, float pull) {
    const Prior prior = old.priors[i];
    const float deviation = 1 / std::sqrt(old.noise_precision * squares + prior.precision);
    const float gradient = old.noise_precision * pull + prior.precision * (value - prior.mean);
    const float noise = std::sqrt(panel.reach * (2 - panel.reach)) * old.normals[i];
    // Squares that overflow would give a step of 0. The last term makes that NaN, which shows.
    return deviation * (noise - panel.reach * deviation * gradient) + 0 * squares;
  }

  // Only ALS takes the diagonal form, so the noise precision is 1 and the prior's mean 0.
  TARE_HOST_DEVICE static float quartic_step(const Start& old, int t, const Moments& sums,
                                             float pull, float extra_pull) {
    const double penalty = old.priors[t].precision;
    const double curvature = sums(t, t) + 2.0 * extra_pull + penalty;
    const double gradient = pull + penalty * old.factors.at[t];
    const double quartic = sums(kExtra, kExtra);
    return static_cast<float>(quartic > 0
                                  ? quartic_minimum(quartic, sums(t, kExtra), curvature, gradient)
                                  : -gradient / curvature);
  }
};

/// Calls `body` with the panel's `FeatureUpdate`.
template <class Body>
void with_update(const Panel& panel, const Body& body) {
  if (panel.width == 0) return body(FeatureUpdate<PairForm::standard, 0>{});
  const auto of_form = [&](auto form) {
    constexpr PairForm kForm = decltype(form)::value;
    if (panel.width == Panel::kWidest) return body(FeatureUpdate<kForm, Panel::kWidest>{});
    body(FeatureUpdate<kForm, MachineShape::kPadding>{});
  };
  const PairForm form = panel.shape.form;
  if (form == PairForm::standard) {
    return of_form(std::integral_constant<PairForm, PairForm::standard>{});
  }
  if (form == PairForm::fields)
    return of_form(std::integral_constant<PairForm, PairForm::fields>{});
  of_form(std::integral_constant<PairForm, PairForm::diagonal>{});
}

}  // namespace tare::kernels::fm
