// SVD++ by block descent. With N the users' sets of items, scaled by |N(u)|^-1/2, and Z = P + N Y,
//
//   objective = loss(Z, Q, biases) + sum lambda_u |z_u - (N Y)_u|^2 + mu |Y|^2 + the other
//   penalties.
//
// The blocks are Z, Y and Q. So N Y is only the centre that the users' factors shrink toward, and Y
// is a ridge regression of Z on N that never reads a rating. No block can raise the objective.

#include "dense/dense.hpp"
#include "models/factorization/factor_trainer.hpp"
#include "models/factorization/user_sets.hpp"
#include "optim/cg.hpp"
#include "pooling/pooling.hpp"

namespace tare::detail {
namespace {

using kernels::AddScaled;

class SvdppTrainer : public FactorTrainer {
 public:
  SvdppTrainer(Queue& queue, const RatingMatrix& matrix, const Recipe& recipe)
      : FactorTrainer(queue, matrix, recipe),
        matrix_(matrix),
        y_(kernels::zeros<float>(queue, model_.items.storage.size())),
        sets_(queue, matrix.by_user, matrix.weight_range),
        pulls_(sets_.scales(model_.users.penalties, -0.5)),
        curvatures_(sets_.scales(model_.users.penalties, -1)),
        diagonal_(queue, y_.size()),
        centres_(queue, model_.users.storage.size()),
        pooled_(queue, centres_.size()) {
    scale_users({}, curvatures_);
    pool(matrix.by_item, pooled_, {}, diagonal_);
    for_each(queue, y_.size(),
             kernels::Rescale<float>{diagonal_, diagonal_, 1, recipe.implicit_l2});
  }

  void sweep(int /*number*/) override {
    sets_.find_centres(table(y_), table(centres_));
    add(-1, centres_, model_.users.storage);  // The users hold P for the next two steps.
    sets_.update_around(table(centres_), recipe_.objective, model_.items.span(), model_.users,
                        recipe_.als());
    update_y();
    add(1, centres_, model_.users.storage);
    update_side(queue_, recipe_.objective, matrix_.by_item, matrix_.weight_range,
                model_.users.span(), model_.items, recipe_.als());
  }

  std::vector<Span<float>> parameters() const override {
    std::vector<Span<float>> arrays = FactorTrainer::parameters();
    arrays.push_back(y_);
    return arrays;
  }

  double objective_value() const override {
    sets_.find_centres(table(y_), table(pooled_));
    for_each(queue_, pooled_.size(), kernels::SubtractFrom{model_.users.storage, pooled_});
    const kernels::PenaltyTerm on_users{
        {table(pooled_), model_.users.biases}, model_.users.penalties, recipe_.objective.bias_l2};
    return model_.loss() + reduce(queue_, model_.users.parameters(), on_users) +
           model_.penalty(model_.items) + recipe_.implicit_l2 * kernels::dot<float>(queue_, y_, y_);
  }

  void start_from(const FactorData& start, const RowSources& sources) override {
    FactorTrainer::start_from(start, sources);
    copy_rows(queue_, start.implicit_factors, table(y_), sources.items);
  }

  FactorData snapshot(const IdSpace& users, const IdSpace& items) const override {
    FactorData data = FactorTrainer::snapshot(users, items);
    data.implicit_factors = download_factors(queue_, table(y_));
    return data;
  }

 private:
  // With Z held, the change D of Y solves (N' Lambda N + mu) D = N' Lambda P - mu Y.
  void update_y() {
    const Buffer<float> right_side(queue_, y_.size());
    scale_users(model_.users.storage, pulls_);
    pool(matrix_.by_item, pooled_, {}, right_side);
    add(-recipe_.implicit_l2, y_, right_side);
    const auto multiply = [&](Span<const float> in, Span<float> out) {
      pool(matrix_.by_user, in, curvatures_, pooled_);
      pool(matrix_.by_item, pooled_, {}, out);
      add(recipe_.implicit_l2, in, out);
    };
    const Buffer<float> change(queue_, y_.size());
    conjugate_gradients<float>(queue_, multiply, right_side, change,
                               {.max_steps = recipe_.cg_steps, .costly_products = true}, diagonal_);
    add(1, change, y_);
  }

  template <class T>
  MatrixSpan<T> table(Span<T> storage) const {
    const Index stride = model_.users.factors.stride;
    return {storage.data(), storage.size() / stride, recipe_.rank, stride};
  }

  void pool(const Orientation& sets, Span<const float> from, Span<const float> scales,
            Span<float> to) const {
    run(queue_, kernels::PoolRows{sets.rows(), &sets.order, table(from), scales, table(to)});
  }

  void add(float scale, Span<const float> from, Span<float> to) const {
    for_each(queue_, to.size(), AddScaled<float>{scale, from, to});
  }

  void scale_users(Span<const float> factors, Span<const float> scales) const {
    for_each(queue_, pooled_.size(),
             kernels::ScaleRows{factors, scales, model_.users.factors.stride, pooled_});
  }

  const RatingMatrix& matrix_;
  Buffer<float> y_;
  UserSets sets_;
  Buffer<float> pulls_;       // lambda_u |N(u)|^-1/2
  Buffer<float> curvatures_;  // lambda_u / |N(u)|
  Buffer<float> diagonal_;    // Of the system for Y.
  Buffer<float> centres_;     // N Y
  Buffer<float> pooled_;      // Workspace, shaped as the users' factors.
};

}  // namespace

std::unique_ptr<FactorTrainer> svdpp_trainer(Queue& queue, const RatingMatrix& matrix,
                                             const Recipe& recipe) {
  return std::make_unique<SvdppTrainer>(queue, matrix, recipe);
}

}  // namespace tare::detail
