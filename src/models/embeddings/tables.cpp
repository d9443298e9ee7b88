#include "models/embeddings/tables.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/arrays.hpp"
#include "factors/factors.hpp"

namespace tare::detail {

float decayed_rate(float first_rate, double progress) {
  constexpr double kLastShare = 1e-4;
  return static_cast<float>(first_rate * (1 - (1 - kLastShare) * progress));
}

std::vector<double> noise_shares(const std::vector<double>& counts, Noise noise) {
  const double power = noise == Noise::uniform ? 0 : noise == Noise::unigram ? 1 : 0.75;
  std::vector<double> shares = counts;
  for (double& share : shares) share = std::pow(share, power);
  const double total = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= total;
  return shares;
}

Tables::Tables(Queue& queue, Index rows, int size, bool tied, std::uint64_t seed)
    : storage(kernels::zeros<float>(queue, (tied ? 1 : 2) * rows * kernels::padded_rank(size))),
      words{storage.data(), rows, size, kernels::padded_rank(size)},
      contexts(words.row_range(tied ? 0 : rows, rows)) {
  const float spread = 1 / (std::sqrt(3.0F) * static_cast<float>(size));  // Uniform on +-1 / size.
  for_each(queue, rows * size,
           kernels::DrawFactors{words, ones(queue, rows), spread, kernels::Random(seed)});
}

void require_stable(Queue& queue, Span<const float> parameters, double loss) {
  if (!std::isfinite(loss) || find_not_finite(queue, parameters).found()) {
    throw Diverged("training diverged: the rate is too high; lower `rate`");
  }
}

std::vector<std::string> warn_if_loss_rose(double untrained, double trained) {
  if (trained <= 1.05 * untrained) return {};
  return {fmt::format("the loss rose from {:.3g} to {:.3g}, so the vectors are poor; lower `rate`",
                      untrained, trained)};
}

Embeddings download_embeddings(Queue& queue, const Ids& ids, MatrixSpan<const float> words,
                               MatrixSpan<const float> contexts) {
  // The padding is taken out on the host, in place, so that the device needs no third table.
  const auto fetch = [&](MatrixSpan<const float> table) {
    std::vector<float> values = download(queue, Span(table.data, table.rows * table.stride));
    for (Index row = 1; row < table.rows && table.columns < table.stride; ++row) {
      const auto from = values.begin() + row * table.stride;
      std::copy(from, from + table.columns, values.begin() + row * table.columns);
    }
    values.resize(table.rows * table.columns);
    return WordVectors(ids, std::move(values));
  };
  const WordVectors word_vectors = fetch(words);
  return {word_vectors, contexts.data == words.data ? word_vectors : fetch(contexts)};
}

}  // namespace tare::detail
