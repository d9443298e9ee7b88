#include "serving/priors.hpp"

#include <algorithm>
#include <mutex>

#include "tare/imc.hpp"

#include "core/arrays.hpp"
#include "dense/dense.hpp"
#include "models/factorization/als.hpp"
#include "models/factorization/evidence.hpp"
#include "models/factorization/graph_penalty.hpp"
#include "models/factorization/half_step.hpp"
#include "pooling/pooling.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

// to += scale * row `row` of `table`, which may be absent.
void add_table_row(const Array<float>& table, Index row, Index width, float scale, float* to) {
  for (const float value : part_of(table, row * width, width).to_vector()) *to++ += scale * value;
}

// The penalty tr(U'RU) is least in row i, with the others fixed, at u_i - (RU)_i / R_ii.
void cache_neighbour_pulls(Queue& queue, const FactorData& model, const FactorSide& side) {
  BackgroundCache& cache = *side.background;
  const std::scoped_lock lock(cache.lock);
  if (!cache.graph_diagonal.empty()) return;
  const GraphMatrix matrix(queue, checked_edges({side.graph->edges}, "stored graph"),
                           side.ids->size(), side.graph->penalty);
  const Side rows = load_side(queue, side, model.rank);
  const Buffer<float> products(queue, rows.storage.size());
  matrix.multiply(queue, as_matrix(rows.storage, rows.factors.stride),
                  as_matrix(products, rows.factors.stride));
  cache.graph_products = download(queue, products);
  cache.graph_diagonal = download(queue, matrix.diagonal());
}

float identity_penalty(const FactorData& model, const FactorSide& side) {
  const auto found =
      model.settings.find(&side == &model.users ? "users.identity_l2" : "items.identity_l2");
  float penalty = model.objective.l2;
  if (found != model.settings.end()) {
    const Field field = Field("identity_l2", &penalty, "").positive();
    field.parse(found->second);
    field.check();
  }
  return penalty;
}

}  // namespace

RowPriors::RowPriors(Queue& queue, const FactorData& model, const FactorSide& side,
                     const std::vector<std::int32_t>& ids) {
  const auto untrained = [&](std::int32_t id) { return id >= side.first_untrained; };
  if (!side.graph && !side.projection && std::ranges::none_of(ids, untrained)) return;
  const Index rank = model.rank;
  const Index stride = kernels::padded_rank(rank);
  centres.resize(ids.size() * stride);
  biases.resize(ids.size());
  stiffness.resize(ids.size());
  if (side.graph) cache_neighbour_pulls(queue, model, side);
  replaces_penalty = !side.graph;
  for (Index row = 0; row < std::ssize(ids); ++row) {
    const Index id = ids[row];
    float* centre = &centres[row * stride];
    const auto add = [&](const FactorRows& rows, Index from, float scale) {
      add_table_row(rows.factors, from, rank, scale, centre);
      add_table_row(rows.biases, from, 1, scale, &biases[row]);
    };
    if (side.graph) {
      const BackgroundCache& cache = *side.background;
      const float diagonal = id == kUnknown ? 0 : cache.graph_diagonal[id];
      if (diagonal == 0) continue;
      stiffness[row] = side.graph->strength * diagonal;
      add_table_row(side.factors, id, rank, 1, centre);
      for (Index k = 0; k < rank; ++k)
        centre[k] -= cache.graph_products[id * stride + k] / diagonal;
      continue;
    }
    stiffness[row] = identity_penalty(model, side);
    if (const FeatureProjection* projection = side.projection.get(); id == kUnknown && projection) {
      add(projection->weights, projection->weights.factors.size() / rank - 1, 1);
    } else if (projection != nullptr) {
      add({side.factors, side.biases}, id, 1);
      if (id * rank < projection->identities.factors.size()) add(projection->identities, id, -1);
    } else if (untrained(ids[row])) {
      add({side.factors, side.biases}, id, 1);
    }
  }
}

void RowPriors::solve(Queue& queue, const Objective& objective, const Entries& entries,
                      const kernels::FactorSpan& fixed, Span<const float> background,
                      const Side& side) const {
  // lambda |x|^2 + k |x - c|^2 is (lambda + k) |x - k c / (lambda + k)|^2, plus a constant.
  const Index stride = side.factors.stride;
  std::vector<float> penalties = download(queue, side.penalties);
  std::vector<float> targets = centres;
  for (Index row = 0; row < std::ssize(penalties); ++row) {
    penalties[row] = stiffness[row] + (replaces_penalty ? 0 : penalties[row]);
    for (Index k = 0; k < stride; ++k) targets[row * stride + k] *= stiffness[row] / penalties[row];
  }
  upload(queue, penalties, side.penalties);
  const auto solve_exactly = [&](const Entries& rows, const kernels::FactorSpan& columns) {
    update_side(queue, objective, sorted_by_user(queue, rows), weight_range_of(queue, rows),
                columns, side, {.exact = true}, {.background = background});
  };

  if (objective.alpha == 0) {
    // The rest of the factor is solved for, on what the centre leaves of the ratings.
    const Buffer<float> shift = upload(queue, targets);
    const Buffer<float> bias_shift = upload(queue, biases);
    MatrixSpan<float> shifts = side.factors;
    shifts.data = shift.data();
    const Buffer<float> left(queue, entries.size());
    run(queue, kernels::ScorePairs{
                   entries.users, entries.items, {shifts, bias_shift}, {fixed.factors}, left});
    for_each(queue, entries.values.size(), kernels::SubtractFrom{entries.values, left});
    Entries rest = entries;
    rest.values = left;
    solve_exactly(rest, fixed);
    for_each(queue, shift.size(), kernels::AddScaled<float>{1, shift, side.storage});
    for_each(queue, side.biases.size(), kernels::AddScaled<float>{1, bias_shift, side.biases});
    return;
  }

  // Unobserved cells have no entry to shift. But an entry of weight alpha adds nothing to the
  // normal matrix, so one against the centre, with the target lambda / alpha, adds just lambda c.
  HostRows rows{download(queue, entries.users), download(queue, entries.items),
                download(queue, entries.values), download(queue, entries.weights)};
  HostRows pulls;
  for (std::int32_t row = 0; row < entries.user_count; ++row) {
    pulls.users.push_back(row);
    pulls.items.push_back(entries.item_count + row);
    pulls.values.push_back(penalties[row] / objective.alpha);
    pulls.weights.push_back(objective.alpha);
  }
  rows.append(pulls);
  const Index columns = Index{entries.item_count} + entries.user_count;
  const Buffer<float> both(queue, columns * stride);
  const Index own = entries.item_count * stride;
  copy(queue, Span<const float>(fixed.factors.data, own), both.subspan(0, own));
  upload(queue, targets, both.subspan(own, std::ssize(targets)));
  solve_exactly(
      {upload(queue, rows.users), upload(queue, rows.items), upload(queue, rows.values),
       upload(queue, rows.weights), entries.user_count, static_cast<std::int32_t>(columns)},
      {MatrixSpan<float>{both.data(), columns, side.factors.columns, stride}});
}

}  // namespace tare::detail
