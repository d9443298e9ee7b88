#pragma once

// A factorization while it trains, on the device.

#include <cstdint>

#include "data/device_ratings.hpp"
#include "entry_sums/entry_sums.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/factorization/rating_matrix.hpp"

namespace tare::detail {

/// One side's parameters, all zero at first, with rows padded for the kernels.
struct Side {
  /// The penalties are left to be set.
  Side(Queue& queue, Index rows, int rank, bool biased);
  Side(Queue& queue, const Orientation& rows, Index other_count, int rank,
       const Objective& objective);

  /// `other_count` is the size of the other side, whose unobserved cells count toward penalties.
  void set_penalties(Queue& queue, const Orientation& rows, Index other_count,
                     const Objective& objective) const;
  kernels::FactorSpan span() const { return {factors, biases}; }
  Index parameters() const { return factors.rows * factors.columns; }

  Buffer<float> storage;
  MatrixSpan<float> factors;
  Buffer<float> biases;
  Buffer<float> penalties;
};

/// Waits for the device.
bool is_finite(Queue& queue, const Side& side);

/// Copies row sources[r] of the unpadded `from` to row r of `to`, a slice at a time, as
/// `kernels::CopyRows` does.
void copy_rows(Queue& queue, View<float> from, MatrixSpan<float> to,
               Span<const std::int32_t> sources);

/// The parameters on the host, without padding.
FactorSide download_side(Queue& queue, const Side& side, const IdSpace& space);

/// scale * Y'Y, padded to stride x stride. Empty if the scale is 0.
Buffer<float> scaled_gram(Queue& queue, MatrixSpan<const float> factors, float scale);

/// Runs `sums`. To a product it adds the vectors times `background`, a `scaled_gram`.
void sum_over_cells(Queue& queue, const kernels::SumEntries& sums, Span<const float> background);

/// The factors on the host, without their padding.
Array<float> download_factors(Queue& queue, MatrixSpan<const float> factors);

/// A model in a queue's memory, as far as scoring needs it.
struct ScoredFactors {
  kernels::FactorSpan users;
  kernels::FactorSpan items;
  float mean = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// The sums of `kernels::ErrorTerms` over `entries`.
kernels::Sums<4> error_sums(Queue& queue, const Entries& entries, const ScoredFactors& model);

/// The weighted squared error of `entries`, plus alpha times the squared scores of all other cells.
/// With alpha, the factors' padding must be zero.
double squared_loss(Queue& queue, const Entries& entries, const kernels::FactorSpan& users,
                    const kernels::FactorSpan& items, float mean, float alpha);

/// Gives `model` the seen items of the users that this process owns, with their evidence.
void download_seen(Queue& queue, const RatingMatrix& matrix, FactorData& model);

/// Under several processes, `users` are this one's, and the items are the same on all.
struct Factorization {
  /// Borrows `data`. Users start at zero, and items at random with the given standard deviation.
  Factorization(Queue& device, const RatingMatrix& data, const Objective& terms, int rank,
                float spread, std::uint64_t seed);

  /// The objective's value, in O(entries x rank + rows x rank^2). Collective.
  double objective_value() const {
    return loss() + matrix.team.sum(penalty(users)) + penalty(items);
  }
  /// The objective without its penalties. Collective.
  double loss() const;
  double penalty(const Side& side) const;

  /// Downloads the parameters that this process holds. The caller fills in the kind and the range.
  FactorData snapshot(const IdSpace& user_space, const IdSpace& item_space) const;

  Queue& queue;
  const RatingMatrix& matrix;
  Objective objective;
  Side users;
  Side items;
};

}  // namespace tare::detail
