// A user's factor and bias are x = A^-1 sum_i c_i t_i y_i, over the items i of their history, with
// the normal matrix A of kernels/als/als.hpp. So with z = A^-1 y_j, item i adds c_i t_i z.y_i to
// the score of item j.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "tare/imc.hpp"
#include "tare/recommend.hpp"

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "models/factorization/user_shares.hpp"
#include "optim/symmetric.hpp"
#include "serving/fold_in.hpp"

namespace tare {
namespace {

using namespace detail;

/// A row of a table, padded with `last` if the model has biases.
VectorXd table_row(const FactorData& model, const Array<float>& table, Index row, double last) {
  const std::vector<float> factor = part_of(table, row * model.rank, model.rank).to_vector();
  VectorXd padded = VectorXd::Constant(model.rank + (model.objective.biased ? 1 : 0), last);
  std::ranges::copy(factor, padded.begin());
  return padded;
}

/// The mean and the item's bias.
double item_offset(const FactorData& model, Index item) {
  if (!model.objective.biased) return 0;
  return double{model.objective.mean} + part_of(model.items.biases, item, 1).to_vector().front();
}

struct HistoryPart {
  double part = 0;
  double leverage = 0;  ///< c_i (z.y_i)^2: how little its target must move to move the score.
};

std::map<std::int32_t, HistoryPart> history_parts(const FactorData& model,
                                                  const UserProblem& problem, std::int32_t item) {
  const Objective& objective = model.objective;
  const Index rank = model.rank;
  const VectorXd asked = table_row(model, model.items.factors, item, 1);
  MatrixXd normal = MatrixXd::Zero(asked.size(), asked.size());
  for (Index i = 0; !problem.background.empty() && i < rank * rank; ++i) {
    normal(i / rank, i % rank) =
        problem.background[i / rank * kernels::padded_rank(rank) + i % rank];
  }
  for (Index k = 0; k < asked.size(); ++k)
    normal(k, k) += k < rank ? problem.penalty : objective.bias_l2;
  const HostRows& rows = problem.rows;
  std::vector<VectorXd> seen;
  for (Index i = 0; i < rows.size(); ++i) {
    const VectorXd& y = seen.emplace_back(table_row(model, model.items.factors, rows.items[i], 1));
    for (Index k = 0; k < y.size(); ++k)
      normal.col(k) += (rows.weights[i] - objective.alpha) * y[k] * y;
  }
  const VectorXd z = solve(normal, asked);

  std::map<std::int32_t, HistoryPart> parts;
  for (Index i = 0; i < rows.size(); ++i) {
    const double closeness = z.dot(seen[i]);
    HistoryPart& own = parts[rows.items[i]];
    own.part += rows.weights[i] * (rows.values[i] - item_offset(model, rows.items[i])) * closeness;
    own.leverage += rows.weights[i] * closeness * closeness;
  }
  // Under SVD++ the penalty draws x to |N|^-1/2 times the sum of the history's implicit factors.
  for (auto& [own_item, own] : parts) {
    if (model.implicit_factors.empty()) break;
    own.part += problem.penalty / std::sqrt(parts.size()) *
                z.dot(table_row(model, model.implicit_factors, own_item, 0));
  }
  return parts;
}

}  // namespace

Explanation explain(Context& context, const FactorModel& model, const UserHistory& history,
                    std::string_view item) {
  const std::int32_t asked = model.item_ids().find(item);
  require(asked != kUnknown, "the model has no item '{}'", item);
  FoldedIn folded = fold_in_user(context, model, history);
  const FactorData& data = folded.model.data();
  const std::int32_t user = data.users.ids->find(history.user);
  require(user != kUnknown || !model.data().folded_in,
          "the new users take the place of the model's own, and their log lacks the user '{}'",
          history.user);
  require(user != kUnknown,
          "the model has no history of the user '{}', who gets the popular items; give `history`",
          history.user);
  require(!data.seen_offsets.empty(),
          "the model did not keep its users' training items; give them as `history`");
  require_held(data, {user, user + Index{1}});
  const Index own_row = user - held_users(data).first;

  const std::array users{user};
  const std::array items{asked};
  const RatingsView pair{users, items, {}, {}, data.users.ids->size(), data.items.ids->size()};
  const float score = folded.model.predict(context, pair).values.to_vector().front();
  Explanation result{.score = score, .base = score, .warnings = std::move(folded.warnings)};
  const FeatureProjection* projection = data.users.projection.get();
  if (projection != nullptr && projection->identities.factors.empty()) {
    result.warnings.emplace_back("this model's users are scored by their features alone");
    return result;
  }
  if (!data.evidence.known) {
    result.warnings.emplace_back(
        "the model holds no values of its training rows, so the parts rest on estimates");
  }

  HostRows rows = stored_rows(data, {user, user + Index{1}});
  if (rows.size() == 0) {
    result.warnings.emplace_back("the model has no history of the user");
    return result;
  }
  rows.users.assign(rows.size(), 0);
  const UserProblem problem = user_problem(queue_of(context), model.data(),
                                           model.user_ids().find(history.user), std::move(rows));
  const auto parts = history_parts(data, problem, asked);
  // Training stops short of the exact solve. The gap is put down to the least change of the
  // targets that closes it, unless a graph or features have a part in the factor too.
  double gap = table_row(data, data.users.factors, own_row, 0)
                   .dot(table_row(data, data.items.factors, asked, 0));
  if (data.objective.biased) gap += part_of(data.users.biases, own_row, 1).to_vector().front();
  double leverage = 0;
  for (const auto& entry : parts) {
    gap -= entry.second.part;
    leverage += entry.second.leverage;
  }
  const double share = problem.has_prior || leverage == 0 ? 0 : gap / leverage;
  double total = 0;
  for (const auto& [own_item, own] : parts) {
    const double part = own.part + share * own.leverage;
    result.parts.push_back(
        {std::string(data.items.ids->name(own_item)), own_item, static_cast<float>(part)});
    total += part;
  }
  std::ranges::sort(result.parts, {},
                    [](const Scored& own) { return std::pair(-own.score, own.index); });
  const bool all_history = !data.objective.biased && !problem.has_prior && leverage > 0;
  result.base = all_history ? 0 : static_cast<float>(score - total);
  return result;
}

}  // namespace tare
