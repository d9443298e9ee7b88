// Copies across the bus, and the sparse product. The product's rate of bytes counts each entry and
// the dense row that it gathers.

#include <vector>

#include "harness.hpp"
#include "runtime/random.hpp"
#include "sparse/entries.hpp"
#include "synthetic.hpp"

namespace tare::bench {
namespace {

// One column of the main job's log, in ordinary memory.
void transfer(benchmark::State& state, bool up) {
  const std::vector<float> sent = uniform_values(sized(100'000'000, 4'000'000), 1);
  const kernels::Buffer<float> column = upload(queue(), sent);
  std::vector<float> received = download(queue(), column);
  verify(received == sent, "the column came back changed");
  measure(state, [&] {
    if (up) return upload(queue(), sent, column);
    queue().download(received.data(), column.data(), column.bytes());
  });
  report_rate(state, "bytes", static_cast<double>(column.bytes()));
}

// One feature from each field. The transpose has a row for each level, so the first fields' are
// long.
void sparse_product(benchmark::State& state, bool transpose) {
  constexpr Index kWidth = 64;
  const Index rows = sized(480'000, 20'000);
  std::vector<Index> offsets{0};
  std::vector<std::int32_t> columns;
  std::int32_t features = 0;
  for (Index row = 0; row < rows; ++row) {
    features = 0;
    for (const std::int32_t levels : {2, 7, 21, 50, 1000, 1000, 3000, 100'000}) {
      columns.push_back(features + kernels::Random(1).below(columns.size(), levels));
      features += levels;
    }
    offsets.push_back(std::ssize(columns));
  }
  const auto entries = static_cast<double>(columns.size());
  kernels::SparseBuffers left{upload(queue(), offsets), upload(queue(), columns),
                              upload(queue(), std::vector<float>(columns.size(), 1))};
  if (transpose) left = kernels::transposed(queue(), left.span(), features);
  const auto ones = upload(queue(), std::vector<float>((transpose ? rows : features) * kWidth, 1));
  const kernels::Buffer<float> out(queue(), left.span().rows() * kWidth);
  const auto work = [&] {
    run(queue(),
        kernels::SparseProduct{left.span(), as_matrix(ones, kWidth), as_matrix(out, kWidth)});
  };

  work();
  const std::vector<float> sums = download(queue(), out);
  offsets = download(queue(), left.offsets);
  bool counts_entries = true;
  for (Index i = 0; i < std::ssize(sums); ++i) {
    counts_entries &= static_cast<Index>(sums[i]) == offsets[i / kWidth + 1] - offsets[i / kWidth];
  }
  verify(counts_entries, "a row's sum of ones is not its length");
  measure(state, work, {.bytes = entries * (sizeof(std::int32_t) + (1 + kWidth) * sizeof(float))});
}

const Case upload_case("transfer/upload", [](auto& state) { transfer(state, true); });
const Case download_case("transfer/download", [](auto& state) { transfer(state, false); });
const Case sparse_case("sparse/product", [](auto& state) { sparse_product(state, false); });
const Case transposed_case("sparse/transposed", [](auto& state) { sparse_product(state, true); });

}  // namespace
}  // namespace tare::bench
