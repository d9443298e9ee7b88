// The emulator is only worth having if it fails on wrong kernels.

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "tare/error.hpp"

#include "cuda/machine.hpp"
#include "device/warp.cuh"
#include "runtime/dispatch.hpp"
#include "runtime/products.hpp"
#include "runtime/sort.hpp"
#include "support/testing.hpp"

namespace tare::kernels {
namespace {

constexpr int kThreads = 128;

template <bool WithBarrier>
__global__ void reverse(const int* in, int* out) {
  int* staged = dynamic_shared<int>();
  staged[threadIdx.x] = in[threadIdx.x];
  if constexpr (WithBarrier) __syncthreads();
  out[threadIdx.x] = staged[kThreads - 1 - threadIdx.x];
}

__global__ void write_static_shared(int* out, int shift) {
  __shared__ int staged[kThreads];
  staged[threadIdx.x + shift] = 1;
  *out = staged[0];
}

[[maybe_unused]] __global__ void read_vector(const int* in, int* out) {
  *out = reinterpret_cast<const int4*>(in)->w;
}

__global__ void barrier_in_a_branch() {
  if (threadIdx.x < 64) __syncthreads();
}

__global__ void shuffle_in_a_branch() {
  if (lane_index() < 16) group_sum(1.0F);
}

// Every row of a is `left` and every column of b is all ones, so each result is `start` plus the
// sum of `left`.
__global__ void sum_on_tensor_cores(std::array<float, 16> left, float start, float* out) {
  const int t = 2 * (lane_index() % 4);
  const HalfPair low = pack_halves(left[t], left[t + 1]);
  const HalfPair high = pack_halves(left[t + 8], left[t + 9]);
  float c[4] = {start, start, start, start};
  mma_16x8x16(c, {low, low, high, high}, {pack_halves(1, 1), pack_halves(1, 1)});
  *out = c[3];
}

float tensor_sum(int architecture, float start, const std::array<float, 16>& terms) {
  const emulator::FakeMachine machine({.gpus = {{architecture}}});
  const auto queue = open_gpu_queue({});
  const Buffer<float> out(*queue, 1);
  launch(*queue, sum_on_tensor_cores, {1, kWarpSize}, terms, start, out.data());
  return download_one(*queue, out);
}

// At 2^23 a float's last bit is 1. Ampere keeps one more bit of each term, and Hopper two.
TEST(EmulatedTensorCores, TruncateEachTermAndTheSum) {
  constexpr float kBig = 0x1p23F;
  for (const int architecture : {86, 90}) {
    EXPECT_EQ(tensor_sum(architecture, kBig, {0.75F}), kBig);
    EXPECT_EQ(tensor_sum(architecture, -kBig, {-0.75F}), -kBig);
    EXPECT_EQ(tensor_sum(architecture, kBig, {0.5F, 0.5F}), kBig + 1);
    EXPECT_EQ(tensor_sum(architecture, 0, {0x1p-24F, 4, -4}), 0);
    EXPECT_TRUE(std::isinf(tensor_sum(architecture, 1, {INFINITY})));
  }
  EXPECT_EQ(tensor_sum(86, kBig, {0.25F, 0.25F, 0.25F, 0.25F}), kBig);
  EXPECT_EQ(tensor_sum(90, kBig, {0.25F, 0.25F, 0.25F, 0.25F}), kBig + 1);
  EXPECT_EQ(tensor_sum(86, kBig, {0.5F, 0, 0, 0, 0, 0, 0, 0, 0.5F}), kBig);
  EXPECT_EQ(tensor_sum(90, kBig, {0.5F, 0, 0, 0, 0, 0, 0, 0, 0.5F}), kBig + 1);
  EXPECT_ERROR(DeviceError, "before sm_80", tensor_sum(75, 0, {}));
}

class Emulator : public ::testing::Test {
 protected:
  Emulator() { std::iota(values.begin(), values.end(), 0); }

  template <class Kernel, class... Arguments>
  void complete(Kernel kernel, const LaunchShape& launched, const Arguments&... arguments) {
    launch(*queue, kernel, launched, arguments...);
    queue->wait();
  }

  emulator::FakeMachine machine{{.gpus = {{}, {}}}};
  std::shared_ptr<Queue> queue = open_gpu_queue({});
  std::vector<int> values = std::vector<int>(kThreads);
  Buffer<int> out{*queue, kThreads};
  LaunchShape shape{1, kThreads, kThreads * sizeof(int)};
};

using EmulatorDeathTest = Emulator;

TEST_F(Emulator, ARemovedBarrierGivesAWrongResultEveryTime) {
  const Buffer<int> in = upload(*queue, values);
  const std::vector<int> reversed(values.rbegin(), values.rend());
  for (int trial = 0; trial < 20; ++trial) {
    launch(*queue, reverse<true>, shape, in.data(), out.data());
    EXPECT_EQ(download(*queue, out), reversed);
    launch(*queue, reverse<false>, shape, in.data(), out.data());
    EXPECT_NE(download(*queue, out), reversed);
  }
}

TEST_F(Emulator, ABarrierThatWouldHangLosesTheContext) {
  EXPECT_ERROR(DeviceError, "divergent", complete(barrier_in_a_branch, shape));
  EXPECT_ERROR(DeviceError, "divergent", zero(*queue, out));
}

TEST_F(Emulator, ACollectiveThatWouldHangIsAnError) {
  complete(write_static_shared, {1, 1}, out.data(), 0);
  EXPECT_EQ(download_one(*queue, out), 1);
  EXPECT_ERROR(DeviceError, "never reached", complete(shuffle_in_a_branch, shape));
}

TEST_F(Emulator, EnforcesLaunchLimits) {
  const std::size_t most = queue->gpu().shared_bytes;
  for (const LaunchShape& bad :
       {LaunchShape{0, 32}, {1, 1025}, {{1, 65536}, 32}, {1, 32, most + 1}}) {
    EXPECT_ERROR(DeviceError, "launching a kernel: invalid",
                 launch(*queue, barrier_in_a_branch, bad));
  }
  complete(barrier_in_a_branch, {1, 32, most});
}

TEST_F(Emulator, ChecksWhichMemoryEachPointerIsIn) {
  const auto other = open_gpu_queue({.gpu_index = 1});
  EXPECT_THROW(queue->zero(values.data(), 4), DeviceError);
  EXPECT_THROW(queue->copy(&values[0], &values[1], 4), DeviceError);
  EXPECT_THROW(queue->copy(out.data() + 1, values.data(), out.bytes()), DeviceError);
  EXPECT_THROW(zero(*other, out), DeviceError);
  const Buffer<float> here(*queue, 1);
  const float on_host = 1;
  EXPECT_THROW(
      run(*queue,
          MatrixProduct<float>{as_matrix(here, 1), {&on_host, 1, 1, 1}, as_matrix(here, 1)}),
      DeviceError);
  EXPECT_THROW(run(*other, ExclusiveScan{Buffer<Index>(*queue, 2)}), DeviceError);
  EXPECT_EQ(machine.misuses().size(), 6);
}

TEST_F(Emulator, RefusesALeadingDimensionThatCublasWould) {
  const Buffer<float> cells(*queue, 4);
  const MatrixSpan<float> square = as_matrix(cells, 2);
  EXPECT_ERROR(DeviceError, "cuBLAS failed: an unsupported value",
               run(*queue, MatrixProduct<float>{{cells.data(), 2, 2, 1}, square, square}));
}

#ifdef __SANITIZE_ADDRESS__
TEST_F(EmulatorDeathTest, CatchesOverruns) {
  const Buffer<int> in = upload(*queue, values);
  EXPECT_DEATH(complete(reverse<true>, shape, in.data(), out.data() + 1), "buffer-overflow");
  EXPECT_DEATH(complete(write_static_shared, shape, out.data(), 1),
               "out of bounds|buffer-overflow");
  shape.shared_bytes -= sizeof(int);
  EXPECT_DEATH(complete(reverse<true>, shape, in.data(), out.data()), "buffer-overflow");
}

TEST_F(EmulatorDeathTest, CatchesAHostReadOfDeviceMemory) {
  EXPECT_DEATH(values[0] = *static_cast<volatile int*>(out.data()), "use-after-poison");
}

TEST_F(EmulatorDeathTest, CatchesAKernelsReadOfAnotherGpusMemory) {
  const auto other = open_gpu_queue({.gpu_index = 1});
  const Buffer<int> in = upload(*other, values);
  other->wait();
  EXPECT_DEATH(complete(reverse<true>, shape, in.data(), out.data()), "use-after-poison");
}

TEST_F(EmulatorDeathTest, CatchesAMisalignedVectorLoad) {
  EXPECT_DEATH(complete(read_vector, {1, 1}, out.data() + 1, out.data()), "misaligned");
}
#endif

}  // namespace
}  // namespace tare::kernels
