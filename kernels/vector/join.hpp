#pragma once

#include "runtime/dispatch.hpp"

namespace tare::kernels {

enum class Join { sum, least };

/// Joins the arrays that lie end to end in `arrays`, each as long as `out`, from first to last.
template <class T>
struct JoinArrays {
  Span<const T> arrays;
  Span<T> out;
  Join join = Join::sum;
  TARE_HOST_DEVICE void operator()(Index i) const {
    T joined = arrays[i];
    for (Index at = i + out.size(); at < arrays.size(); at += out.size()) {
      const T next = arrays[at];
      joined = join == Join::sum ? joined + next : (next < joined ? next : joined);
    }
    out[i] = joined;
  }
};

}  // namespace tare::kernels
