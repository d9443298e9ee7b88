// Serving from factors that the caller holds as arrays, for `tare.implicit`.

#include "tare/factor_arrays.hpp"

#include "tare/model.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

Model model_of_arrays(Context& context, nb::handle users, nb::handle items, float l2, float scale) {
  const MatrixView user_factors = matrix_of(users);
  const MatrixView item_factors = matrix_of(items);
  return unlocked([&] { return model_of_factors(context, user_factors, item_factors, l2, scale); });
}

nb::tuple search_model(Context& context, const Model& model, nb::handle vectors, std::int32_t count,
                       bool cosine, nb::handle allowed, nb::handle excluded) {
  const ItemQueries queries{matrix_of(vectors), count, cosine, view_of<std::uint8_t>(allowed),
                            excluded.is_none() ? SparseView() : sparse_of(excluded)};
  const Rankings found =
      unlocked([&] { return search_items(context, model.factors(context), queries); });
  return nb::make_tuple(array_object<std::int32_t>(found.items, found.count),
                        array_object<float>(found.scores, found.count));
}

// The history has no ids, so a short one costs the same in a model of any size.
nb::object solve_users(Context& context, const Model& model, std::int32_t count, nb::handle users,
                       nb::handle items, nb::handle values) {
  RatingsView history{.users = view_of<std::int32_t>(users),
                      .items = view_of<std::int32_t>(items),
                      .values = view_of<float>(values),
                      .user_count = count};
  const MatrixView solved = unlocked([&] {
    const FactorModel factors = model.factors(context);
    history.item_count = factors.item_ids().size();
    return fold_in_users(context, factors, history).model.user_factors();
  });
  return array_object(solved.values, solved.columns);
}

}  // namespace

void bind_factor_arrays(nb::module_& module) {
  const auto any = nb::arg();
  const auto optional = nb::arg().none();
  module.def("model_of_factors", model_of_arrays);
  module.def("search_items", search_model, any, any, any, any, any, optional, optional);
  module.def("solve_users", solve_users);
}

}  // namespace bindings
