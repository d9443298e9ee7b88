#include "models/embeddings/negative_sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"

namespace tare::detail {

std::vector<kernels::AliasSlot> alias_table(const std::vector<double>& shares) {
  const auto size = static_cast<std::int32_t>(shares.size());
  std::vector<kernels::AliasSlot> table(size);
  std::vector<double> heights(size);
  std::vector<std::int32_t> low;
  std::vector<std::int32_t> high;
  for (std::int32_t word = 0; word < size; ++word) {
    table[word] = {0, word};
    heights[word] = shares[word] * size;
    (heights[word] < 1 ? low : high).push_back(word);
  }
  // A high column fills a low one up to height 1, and may then be low itself.
  while (!low.empty() && !high.empty()) {
    const std::int32_t filled = low.back();
    const std::int32_t giver = high.back();
    low.pop_back();
    table[filled] = {static_cast<std::uint32_t>(heights[filled] * 0x1p32), giver};
    heights[giver] -= 1 - heights[filled];
    if (heights[giver] >= 1) continue;
    high.pop_back();
    low.push_back(giver);
  }
  return table;
}

// A window does not see the steps of the others in flight. So steps on one row add up as if they
// were one long step, and overshoot once they pass the inverse of the loss's curvature. If a window
// takes s_r steps on row r, on average, then a typical step shares its row with
//
//   sum s_r^2 / sum s_r
//
// steps of each other window. That times the rate and the windows in flight is the length that is
// bounded. One hot row among many swings without dragging the rest along, hence a mean and not a
// maximum. With simulated stale reads (tests/kernels/skipgram_test.cpp), vocabularies of 2 to 1,000
// words, flat or skewed, all diverge between lengths 4 and 8.
Index stable_concurrency(const Traffic& traffic, const SkipGramOptions& options) {
  constexpr double kLongestUnseenStep = 2;
  const double inputs = std::reduce(traffic.inputs.begin(), traffic.inputs.end());
  const double centres = std::reduce(traffic.centres.begin(), traffic.centres.end());
  const double targets = options.negative + 1;
  double on_inputs = 0;
  double on_outputs = 0;
  for (std::size_t word = 0; word < traffic.noise.size(); ++word) {
    const double as_input = targets * traffic.inputs[word] / inputs;
    const double as_output =
        traffic.centres[word] / centres + options.negative * traffic.noise[word];
    on_inputs += std::pow(options.tied ? as_input + as_output : as_input, 2);
    on_outputs += std::pow(as_output, 2);
  }
  const double shared_steps = traffic.pairs_per_window * std::max(on_inputs, on_outputs) / targets;
  return static_cast<Index>(
      std::clamp(kLongestUnseenStep / (options.rate * shared_steps), 1.0, 0x1p30));
}

NegativeSampling::NegativeSampling(Queue& queue, const Traffic& traffic,
                                   const SkipGramOptions& options)
    : queue_(queue),
      rate_(options.rate),
      tables_(queue, std::ssize(traffic.noise), options.size, options.tied, options.seed),
      noise_(upload(queue, alias_table(traffic.noise))),
      totals_(kernels::zeros<kernels::LossTotals>(queue, 1)),
      common_{.negatives = options.negative,
              .noise = noise_,
              .inputs = tables_.words,
              .outputs = tables_.contexts,
              .random = kernels::Random(~options.seed),
              .concurrency = options.concurrency.value_or(stable_concurrency(traffic, options)),
              .totals = totals_} {}

kernels::TrainWindows NegativeSampling::operation(double begin, double end) {
  kernels::TrainWindows next = common_;
  next.first_rate = decayed_rate(rate_, begin);
  next.last_rate = decayed_rate(rate_, end);
  next.random = common_.random.stream(operations_++);
  return next;
}

void NegativeSampling::check() {
  const kernels::LossTotals totals = download_one(queue_, totals_);
  if (totals.pairs > 0)
    loss_ = static_cast<double>(totals.loss) / static_cast<double>(totals.pairs);
  zero(queue_, totals_);
  require_stable(queue_, tables_.storage, loss_.value_or(0));
}

std::vector<std::string> NegativeSampling::warnings() const {
  require(loss_.has_value(),
          "there is nothing to train on: no sentence has two words that are kept; put a sentence "
          "on each line, or try `min_count=1` and `sample=0`");
  return warn_if_loss_rose((common_.negatives + 1) * std::numbers::ln2, *loss_);
}

}  // namespace tare::detail
