#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/arrays.hpp"
#include "core/checks.hpp"
#include "models/factorization/factor_data.hpp"
#include "models/factorization/row_owners.hpp"
#include "models/factorization/user_shares.hpp"
#include "models/unknown_rows.hpp"
#include "parallel/team.hpp"

namespace tare {
namespace {

using namespace detail;

DeviceRatings joined_to(Queue& queue, const FactorModel& model, const RatingsView& log) {
  return {queue, log, space_of(model.user_ids()), space_of(model.item_ids())};
}

// The `users` are counted from the first that the model holds.
Buffer<float> score_held(Queue& queue, const FactorData& model, Span<const std::int32_t> users,
                         Span<const std::int32_t> items) {
  const ResidentSide user_side(queue, model.users, model.rank);
  const ResidentSide item_side(queue, model.items, model.rank);
  Buffer<float> scores(queue, users.size());
  run(queue, kernels::ScorePairs{users, items, user_side.span(), item_side.span(), scores,
                                 model.objective.mean, model.low, model.high});
  return scores;
}

// Each row is scored by the process that holds its user.
Buffer<float> score_shared(Queue& queue, const Team& team, const FactorData& model,
                           const DeviceRatings& rows) {
  std::vector<std::int32_t> users = download(queue, rows.users);
  if (team.alone()) {
    for (std::int32_t& user : users) {
      if (user == kUnknown) continue;
      require_held(model, {user, user + Index{1}});
      user -= static_cast<std::int32_t>(held_users(model).first);
    }
    return score_held(queue, model, upload(queue, users), rows.items);
  }
  const ToOwners route(team, split_users(team, model), {users.data(), std::ssize(users)});
  const Buffer<std::int32_t> own_users = upload(queue, route.users());
  const Buffer<std::int32_t> items = upload(queue, route.send(download(queue, rows.items)));
  return upload(queue, route.reply(download(queue, score_held(queue, model, own_users, items))));
}

Predictions predict_joined(Queue& queue, const Team& team, const FactorData& model,
                           const DeviceRatings& rows) {
  Predictions predictions{
      .values = publish(queue, model.own_users ? score_shared(queue, team, model, rows)
                                               : score_held(queue, model, rows.users, rows.items))};
  note_unknown_ids(queue, rows, predictions);
  return predictions;
}

}  // namespace

void detail::pad_seen_offsets(FactorData& model) {
  const Index users = model.users.ids->size();
  if (model.seen_offsets.empty() || model.seen_offsets.size() > users) return;
  std::vector<Index> offsets = model.seen_offsets.to_vector();
  offsets.resize(users + 1, model.seen_items.size());
  model.seen_offsets = Array(std::move(offsets));
}

Array<float> detail::with_rows_at(const View<float>& table, const View<float>& rows,
                                  const std::vector<std::int32_t>& places, Index count) {
  const Index width = rows.size() / std::ssize(places);
  std::vector<float> all = table.to_vector();
  all.resize(count * width);
  for (Index row = 0; row < std::ssize(places); ++row) {
    std::copy_n(rows.data() + row * width, width, all.begin() + places[row] * width);
  }
  return Array(std::move(all));
}

FactorModel detail::with_popularity(Context& context, const FactorModel& model,
                                    const RatingsView& log, View<float> weights) {
  FactorData data = model.data();
  data.popularity = count_popularity(context, log, weights, space_of(model.item_ids()));
  return FactorModel(std::move(data));
}

Popularity detail::guess_popularity(const FactorData& model) {
  const Index items = model.items.ids->size();
  std::vector<double> counts(items);
  for (const std::int32_t item : std::span(model.seen_items.data(), model.seen_items.size())) {
    counts[item] += 1;
  }
  if (model.seen_items.empty()) {
    const double users = model.users.ids->size();
    std::vector<double> mean(model.rank);
    for (Index i = 0; i < model.users.factors.size(); ++i) {
      mean[i % model.rank] += model.users.factors.data()[i] / users;
    }
    std::copy_n(model.items.biases.data(), model.items.biases.size(), counts.begin());
    for (Index i = 0; i < model.items.factors.size(); ++i) {
      counts[i / model.rank] += mean[i % model.rank] * model.items.factors.data()[i];
    }
    const double least = std::ranges::min(counts);
    constexpr double kMost = std::numeric_limits<float>::max();
    for (double& count : counts) count = std::min((count - least) * users, kMost);
  }
  Popularity guess(std::vector<float>(counts.begin(), counts.end()));
  guess.guessed = true;
  return guess;
}

FactorModel::FactorModel(FactorData data)
    : data_(std::make_shared<const FactorData>(std::move(data))) {}

FactorModel FactorModel::on_device(Context& context) const {
  Queue& queue = queue_of(context);
  FactorData moved = *data_;
  for (FactorSide* side : {&moved.users, &moved.items}) {
    move_to(queue, side->factors);
    move_to(queue, side->biases);
  }
  move_to(queue, moved.implicit_factors);
  move_to(queue, moved.seen_offsets);
  move_to(queue, moved.seen_items);
  move_to(queue, moved.popularity.counts);
  move_to(queue, moved.popularity.order);
  return FactorModel(std::move(moved));
}

Predictions FactorModel::predict(Context& context, const RatingsView& rows) const {
  Queue& queue = queue_of(context);
  const Team team = data_->own_users ? team_of(context) : Team();
  return team.together(
      [&] { return predict_joined(queue, team, *data_, joined_to(queue, *this, rows)); });
}

std::string_view FactorModel::kind() const { return data_->kind; }
bool FactorModel::predicts_ratings() const { return data_->objective.biased; }
int FactorModel::rank() const { return data_->rank; }
float FactorModel::mean() const { return data_->objective.mean; }
const LogWeighting& FactorModel::weighting() const { return data_->weighting; }
const Ids& FactorModel::user_ids() const { return *data_->users.ids; }
const Ids& FactorModel::item_ids() const { return *data_->items.ids; }
View<float> FactorModel::item_biases() const { return data_->items.biases; }

View<float> FactorModel::user_biases() const {
  require_whole(*data_);
  return data_->users.biases;
}

MatrixView FactorModel::user_factors() const {
  require_whole(*data_);
  return {data_->users.factors, user_ids().size(), rank()};
}

MatrixView FactorModel::item_factors() const {
  return {data_->items.factors, item_ids().size(), rank()};
}

RatingErrors evaluate_ratings(Context& context, const FactorModel& model, const RatingsView& test,
                              View<float> weights) {
  const Team team = team_of(context);
  return team.together([&] {
    const WholeLog whole(team, test);
    require(whole.rows > 0, "the test log has no rows");
    require(whole.has_values, "the test log has no rating column");
    Queue& queue = queue_of(context);
    const DeviceRatings rows = joined_to(queue, model, test);
    const Resident<float> row_weights = checked_weights(queue, team, weights, rows.size());
    const Predictions predictions = predict_joined(queue, team, model.data(), rows);
    const Resident<float> scores(queue, predictions.values);
    const auto sums =
        team.sum(reduce(queue, rows.size(), kernels::ErrorTerms{scores, rows.values, row_weights}));
    return RatingErrors{std::sqrt(sums[1] / sums[0]), sums[2] / sums[0],
                        team.sum(predictions.unknown_users), team.sum(predictions.unknown_items),
                        predictions.warnings};
  });
}

}  // namespace tare
