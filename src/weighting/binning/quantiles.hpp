#pragma once

#include <vector>

#include "binning/binning.hpp"
#include "weighting/row_stream.hpp"

namespace tare::detail {

/// At most `bins` - 1 cut points between the values of all shares, which `summary` describes and
/// which are not all equal. They do not depend on how the rows are shared or chunked. `T` is
/// double, or `int32_t` for values that are not negative. Collective.
template <class T>
std::vector<double> quantile_edges(const RowStream& rows, const Array<T>& values,
                                   const kernels::ValueSummary& summary, int bins);

}  // namespace tare::detail
