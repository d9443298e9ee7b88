// cuBLAS and CUB, with their documented checks, and the loader that finds NVIDIA's libraries.

#include <algorithm>
#include <cstring>
#include <numeric>
#include <string_view>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cublas_v2.h>
#include <cuda.h>

#include "../rehearsal.hpp"
#include "world.hpp"

using namespace tare::emulator;

namespace {

// A library launches kernels of its own, so a rehearsal skips them too.
cudaError_t enqueue_kernels(const std::shared_ptr<Stream>& stream, Work work) {
  if (stream->device != host_thread.current) return cudaErrorInvalidResourceHandle;
  if (!Rehearsal::skips_kernels()) enqueue(stream, std::move(work));
  return cudaSuccess;
}

cublasStatus_t call_blas(Call kind, const std::function<cudaError_t()>& body) {
  const cudaError_t before = host_thread.last_error;  // cuBLAS has a runtime of its own.
  const cudaError_t status = call(kind, body);
  host_thread.last_error = before;
  if (status == cudaErrorMemoryAllocation) return CUBLAS_STATUS_ALLOC_FAILED;
  if (status == cudaErrorInvalidValue) return CUBLAS_STATUS_INVALID_VALUE;
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <class T>
struct ColumnMajor {
  T* data;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;

  bool is_valid() const {
    return rows >= 0 && columns >= 0 && leading >= std::max<std::int64_t>(rows, 1);
  }

  bool add_to(Uses& uses) const {
    const std::int64_t size = rows * columns == 0 ? 0 : (columns - 1) * leading + rows;
    return use_device_array(uses, data, size * sizeof(T), host_thread.current);
  }

  /// Its columns one after another, or else its rows.
  std::vector<double> packed(bool by_columns) const {
    std::vector<double> values(rows * columns);
    for (std::int64_t j = 0; j < columns; ++j) {
      for (std::int64_t i = 0; i < rows; ++i) {
        values[by_columns ? j * rows + i : i * columns + j] = data[j * leading + i];
      }
    }
    return values;
  }
};

template <class T>
void multiply(const std::vector<double>& left_rows, const std::vector<double>& right_columns,
              std::int64_t depth, T alpha, T beta, const ColumnMajor<T>& out) {
  for (std::int64_t j = 0; j < out.columns; ++j) {
    for (std::int64_t i = 0; i < out.rows; ++i) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::int64_t d = 0; d < depth; ++d) {
        sum += left_rows[i * depth + d] * right_columns[j * depth + d];
      }
      T& cell = out.data[j * out.leading + i];
      cell = static_cast<T>(alpha * sum + (beta == 0 ? 0 : beta * cell));
    }
  }
}

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, bool flip_a, bool flip_b, int m, int n, int k, T alpha,
                    const T* a, int lda, const T* b, int ldb, T beta, T* c, int ldc) {
  return call_blas(Call::context, [&] {
    const Object* blas = find(handle, Kind::blas);
    if (blas == nullptr) return cudaErrorInvalidResourceHandle;
    const ColumnMajor<const T> left{a, flip_a ? k : m, flip_a ? m : k, lda};
    const ColumnMajor<const T> right{b, flip_b ? n : k, flip_b ? k : n, ldb};
    const ColumnMajor<T> out{c, m, n, ldc};
    Uses uses;
    if (!left.is_valid() || !right.is_valid() || !out.is_valid() || !left.add_to(uses) ||
        !right.add_to(uses) || !out.add_to(uses)) {
      return cudaErrorInvalidValue;
    }
    const auto run = [=] {
      multiply(left.packed(flip_a), right.packed(!flip_b), k, alpha, beta, out);
    };
    return enqueue_kernels(blas->mark.stream, {run, uses});
  });
}

// A null workspace asks for its size. CUB reports an earlier call's error as its own.
cudaError_t call_cub(void* workspace, std::size_t& bytes, std::int64_t count, cudaStream_t handle,
                     const std::function<cudaError_t(Work&)>& plan) {
  if (host_thread.last_error != cudaSuccess) return cudaGetLastError();
  return call(Call::context, [&] {
    const auto needed = static_cast<std::size_t>(1 + count / 64);
    if (workspace == nullptr) {
      bytes = needed;
      return cudaSuccess;
    }
    const auto stream = stream_of(handle);
    Work work;
    if (!stream || count < 0 || bytes < needed ||
        !use_device_array(work.uses, workspace, needed, host_thread.current)) {
      return cudaErrorInvalidValue;
    }
    const cudaError_t status = plan(work);
    return status == cudaSuccess ? enqueue_kernels(stream, std::move(work)) : status;
  });
}

template <class... T>
bool use_arrays(Work& work, std::int64_t count, const T*... arrays) {
  return (use_device_array(work.uses, arrays, count * sizeof(T), host_thread.current) && ...);
}

// Moves the current array into the given order, in whichever buffer is to be current afterwards.
// The other is left as garbage.
template <class T>
void permute(cub::DoubleBuffer<T> buffers, bool swaps, const std::vector<std::int64_t>& order) {
  const std::vector<T> before(buffers.Current(), buffers.Current() + order.size());
  buffers.selector ^= swaps ? 1 : 0;
  std::ranges::transform(order, buffers.Current(), [&](std::int64_t i) { return before[i]; });
  std::fill_n(buffers.Alternate(), order.size(), ~T{0});
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE
             ? "an unsupported value or parameter was passed to the function"
             : "the function failed to launch on the GPU";
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return call_blas(Call::context, [&] {
    *handle = static_cast<cublasHandle_t>(create(Kind::blas, {stream_of(nullptr)}));
    return cudaSuccess;
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return call_blas(Call::cleanup, [&] { return destroy(handle, Kind::blas); });
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return call_blas(Call::context, [&] {
    Object* blas = find(handle, Kind::blas);
    const auto chosen = stream_of(stream);
    if (blas == nullptr || !chosen || chosen->device != blas->device) return cudaErrorInvalidValue;
    blas->mark.stream = chosen;
    return cudaSuccess;
  });
}

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const float* alpha, const float* a, int lda,
                              const float* b, int ldb, const float* beta, float* c, int ldc) {
  return gemm(handle, op_a == CUBLAS_OP_T, op_b == CUBLAS_OP_T, m, n, k, *alpha, a, lda, b, ldb,
              *beta, c, ldc);
}

cublasStatus_t cublasDgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const double* alpha, const double* a, int lda,
                              const double* b, int ldb, const double* beta, double* c, int ldc) {
  return gemm(handle, op_a == CUBLAS_OP_T, op_b == CUBLAS_OP_T, m, n, k, *alpha, a, lda, b, ldb,
              *beta, c, ldc);
}

namespace cub {

template <class Key>
cudaError_t DeviceRadixSort::SortPairs(void* workspace, std::size_t& bytes, DoubleBuffer<Key>& keys,
                                       DoubleBuffer<std::uint32_t>& values, std::int64_t count,
                                       int begin_bit, int end_bit, cudaStream_t stream) {
  return call_cub(workspace, bytes, count, stream, [&](Work& work) {
    constexpr int kKeyBits = 8 * sizeof(Key);
    if (begin_bit < 0 || begin_bit >= end_bit || end_bit > kKeyBits ||
        !use_arrays(work, count, keys.Current(), keys.Alternate(), values.Current(),
                    values.Alternate())) {
      return cudaErrorInvalidValue;
    }
    const bool swaps = (end_bit - begin_bit + 7) / 8 % 2 != 0;  // Once for each digit of 8 bits.
    work.action = [=]() mutable {
      std::vector<std::int64_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&, unsorted = keys.Current()](std::int64_t i) {
        return Key(unsorted[i] << (kKeyBits - end_bit)) >> (kKeyBits - end_bit + begin_bit);
      });
      permute(keys, swaps, order);
      permute(values, swaps, order);
    };
    keys.selector ^= swaps ? 1 : 0;
    values.selector ^= swaps ? 1 : 0;
    return cudaSuccess;
  });
}

template cudaError_t DeviceRadixSort::SortPairs(void*, std::size_t&, DoubleBuffer<std::uint32_t>&,
                                                DoubleBuffer<std::uint32_t>&, std::int64_t, int,
                                                int, cudaStream_t);
template cudaError_t DeviceRadixSort::SortPairs(void*, std::size_t&, DoubleBuffer<std::uint64_t>&,
                                                DoubleBuffer<std::uint32_t>&, std::int64_t, int,
                                                int, cudaStream_t);

cudaError_t DeviceScan::ExclusiveSum(void* workspace, std::size_t& bytes, const std::int64_t* in,
                                     std::int64_t* out, std::int64_t count, cudaStream_t stream) {
  return call_cub(workspace, bytes, count, stream, [&](Work& work) {
    work.action = [=] { std::exclusive_scan(in, in + count, out, std::int64_t{0}); };
    return use_arrays(work, count, in, out) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

}  // namespace cub

// The build has kernels/runtime/cuda call these in place of dlopen and dlsym.

extern "C" void* tare_emulated_dlopen(const char* name, int /*flags*/) noexcept {
  static char library = 0;
  const std::string_view wanted = name;
  if (wanted == "libnccl.so.2") {
    return world().gpus[host_thread.current].nccl != 0 ? &library : nullptr;
  }
  const bool has_driver = world().machine.driver != 0;
  return wanted == "libcublas.so.13" || (wanted == "libcuda.so.1" && has_driver) ? &library
                                                                                 : nullptr;
}

extern "C" void* tare_emulated_dlsym(void* /*library*/, const char* symbol) noexcept {
#define TARE_SYMBOL(name) \
  if (std::string_view(symbol) == #name) return reinterpret_cast<void*>(&(name))
  TARE_SYMBOL(cuCtxGetCurrent);
  TARE_SYMBOL(cuCtxSetCurrent);
  TARE_SYMBOL(cuCtxGetDevice);
  TARE_SYMBOL(cuPointerGetAttribute);
  TARE_SYMBOL(cublasGetStatusString);
  TARE_SYMBOL(cublasCreate_v2);
  TARE_SYMBOL(cublasDestroy_v2);
  TARE_SYMBOL(cublasSetStream_v2);
  TARE_SYMBOL(cublasSgemm_v2);
  TARE_SYMBOL(cublasDgemm_v2);
#undef TARE_SYMBOL
  return nccl_function(symbol);
}
