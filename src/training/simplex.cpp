#include "training/simplex.hpp"

#include <algorithm>

namespace tare::detail {
namespace {

using Corner = std::valarray<double>;

struct Vertex {
  Corner point;
  double error;
};

// One move, on a simplex sorted from best to worst.
void improve(std::vector<Vertex>& simplex, const std::function<Vertex(const Corner&)>& at) {
  const std::size_t others = simplex.size() - 1;
  Vertex& worst = simplex.back();
  Corner centre(0.0, worst.point.size());
  for (std::size_t i = 0; i < others; ++i) centre += simplex[i].point / static_cast<double>(others);
  const Corner away = centre - worst.point;

  const Vertex reflected = at(centre + away);
  if (reflected.error < simplex.front().error) {
    worst = std::ranges::min(reflected, at(centre + 2.0 * away), {}, &Vertex::error);
  } else if (reflected.error < simplex[others - 1].error) {
    worst = reflected;
  } else if (const Vertex nearer = at(centre + (reflected.error < worst.error ? 0.5 : -0.5) * away);
             nearer.error < std::min(reflected.error, worst.error)) {
    worst = nearer;
  } else {
    for (std::size_t i = 1; i <= others; ++i) {
      simplex[i] = at(0.5 * (simplex[i].point + simplex.front().point));
    }
  }
}

bool has_converged(const std::vector<Vertex>& simplex) {
  return std::ranges::all_of(simplex, [&](const Vertex& vertex) {
    return Corner(std::abs(vertex.point - simplex.front().point)).max() < 0.1;
  });
}

}  // namespace

void search_by_simplex(const std::vector<Corner>& corners,
                       const std::function<double(const Corner&)>& error,
                       const std::function<bool()>& goes_on) {
  // A move can land on values that were tried before, so `goes_on` alone might never end it.
  constexpr std::size_t kMovesPerCorner = 50;
  const auto at = [&](const Corner& point) { return Vertex{point, error(point)}; };
  std::vector<Vertex> simplex(corners.size());
  std::ranges::transform(corners, simplex.begin(), at);
  for (std::size_t move = 0; move < kMovesPerCorner * simplex.size() && goes_on(); ++move) {
    std::ranges::stable_sort(simplex, {}, &Vertex::error);
    if (has_converged(simplex)) break;
    improve(simplex, at);
  }
}

}  // namespace tare::detail
