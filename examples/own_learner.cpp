// Weights for a learner of the caller's own. A line is fitted to a curve, so the best line depends
// on where the rows lie. Tare sees only the inputs, and the learner sees only one weight a row.

#include <cstdio>
#include <random>
#include <vector>

#include <tare/error.hpp>
#include <tare/ratios.hpp>

namespace {

struct Sample {
  std::vector<float> x, y;

  tare::MatrixView inputs() const { return {x, std::ssize(x), 1}; }
};

Sample draw(std::mt19937& random, float mean, float deviation) {
  std::normal_distribution<float> input(mean, deviation), noise(0, 0.1F);
  Sample sample{std::vector<float>(2000), std::vector<float>(2000)};
  for (std::size_t row = 0; row < sample.x.size(); ++row) {
    const float x = sample.x[row] = input(random);
    sample.y[row] = x * x * x - x + noise(random);
  }
  return sample;
}

struct Line {
  double slope = 0, intercept = 0;
};

// The learner: weighted least squares.
Line fit_line(const Sample& sample, const std::vector<float>& weights) {
  double total = 0, x = 0, y = 0, xx = 0, xy = 0;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    const double weight = weights[row];
    total += weight;
    x += weight * sample.x[row];
    y += weight * sample.y[row];
    xx += weight * sample.x[row] * sample.x[row];
    xy += weight * sample.x[row] * sample.y[row];
  }
  const double slope = (total * xy - x * y) / (total * xx - x * x);
  return {slope, (y - slope * x) / total};
}

double mean_squared_error(const Line& line, const Sample& sample) {
  double sum = 0;
  for (std::size_t row = 0; row < sample.x.size(); ++row) {
    const double error = line.slope * sample.x[row] + line.intercept - sample.y[row];
    sum += error * error;
  }
  return sum / static_cast<double>(sample.x.size());
}

}  // namespace

int main() try {
  std::mt19937 random(1);
  const Sample source = draw(random, 0.5F, 0.5F);
  const Sample target = draw(random, 0, 0.3F);

  tare::Context context;
  const tare::Weighting weighting = tare::estimate_ratio(context, source.inputs(), target.inputs(),
                                                         {.method = tare::RatioMethod::ulsif});
  for (const std::string& warning : weighting.warnings) std::printf("%s\n", warning.c_str());

  // The weights lie on the context's device, and `to_vector` copies them to the host.
  const Line weighted = fit_line(source, weighting.weights.to_vector());
  const Line plain = fit_line(source, std::vector<float>(source.x.size(), 1));

  const double before = mean_squared_error(plain, target);
  const double after = mean_squared_error(weighted, target);
  std::printf("the weighted rows are worth %.0f of %zu\n", weighting.effective_size,
              source.x.size());
  std::printf("squared error on the target: %.4f unweighted, %.4f weighted\n", before, after);
  return after < before ? 0 : 1;
} catch (const tare::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
