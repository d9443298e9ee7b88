#pragma once

#include <functional>
#include <valarray>
#include <vector>

namespace tare::detail {

/// Nelder and Mead's search (1965) from these `corners`, which follows valleys that no one
/// coordinate does. It ends when they are within a tenth of each other, or `goes_on` says no.
/// The caller keeps the best point that `error` sees.
void search_by_simplex(const std::vector<std::valarray<double>>& corners,
                       const std::function<double(const std::valarray<double>&)>& error,
                       const std::function<bool()>& goes_on);

}  // namespace tare::detail
