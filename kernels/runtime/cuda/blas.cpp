#include <algorithm>
#include <type_traits>

#include <cublas_v2.h>
#include <fmt/core.h>

#include "tare/error.hpp"

#include "cuda_queue.hpp"
#include "runtime/products.hpp"
#include "shared_library.hpp"

namespace tare::kernels {
namespace {

struct Blas {
  SharedLibrary library{"libcublas", CUBLAS_VER_MAJOR};
  decltype(&cublasCreate_v2) create = TARE_FIND_FUNCTION(library, cublasCreate_v2);
  decltype(&cublasDestroy_v2) destroy = TARE_FIND_FUNCTION(library, cublasDestroy_v2);
  decltype(&cublasSetStream_v2) set_stream = TARE_FIND_FUNCTION(library, cublasSetStream_v2);
  decltype(&cublasSgemm_v2) sgemm = TARE_FIND_FUNCTION(library, cublasSgemm_v2);
  decltype(&cublasDgemm_v2) dgemm = TARE_FIND_FUNCTION(library, cublasDgemm_v2);
  decltype(&cublasGetStatusString) explain = TARE_FIND_FUNCTION(library, cublasGetStatusString);
};

const Blas& blas() {
  static const Blas loaded;
  return loaded;
}

void check_blas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("the GPU has no room for cuBLAS");
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw DeviceError(fmt::format("cuBLAS failed: {}", blas().explain(status)));
  }
}

cublasHandle_t handle_of(CudaQueue& queue) {
  if (!queue.blas_handle()) {
    cublasHandle_t handle = nullptr;
    check_blas(blas().create(&handle));
    const Owned<cublasHandle_t> owned = own(queue.device(), handle, blas().destroy);
    check_blas(blas().set_stream(handle, queue.stream()));
    queue.blas_handle() = owned;  // Only now, or a failure would leave it on the default stream.
  }
  return static_cast<cublasHandle_t>(queue.blas_handle().get());
}

template <class T>
auto gemm() {
  if constexpr (std::is_same_v<T, float>) {
    return blas().sgemm;
  } else {
    return blas().dgemm;
  }
}

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }
int leading(Index stride) { return static_cast<int>(std::max<Index>(stride, 1)); }

}  // namespace

// cuBLAS is column-major, so it sees each matrix transposed and computes out' = right' left'.
template <class T>
void MatrixProduct<T>::on_gpu(Queue& queue) const {
  if (out.rows == 0 || out.columns == 0) return;
  CudaQueue& cuda = CudaQueue::of(queue);
  const DeviceScope scope(cuda.device());
  check_blas(gemm<T>()(handle_of(cuda), operation(transpose_right), operation(transpose_left),
                       static_cast<int>(out.columns), static_cast<int>(out.rows),
                       static_cast<int>(depth()), &scale, right.data, leading(right.stride),
                       left.data, leading(left.stride), &keep, out.data, leading(out.stride)));
}

template void MatrixProduct<float>::on_gpu(Queue&) const;
template void MatrixProduct<double>::on_gpu(Queue&) const;

}  // namespace tare::kernels
