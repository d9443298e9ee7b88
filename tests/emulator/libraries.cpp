// Stands in for CUB, cuBLAS and cuSPARSE with the CPU's versions of their operations.

#include "device_memory.hpp"
#include "rehearsal.hpp"
#include "runtime/products.hpp"
#include "runtime/sort.hpp"

namespace tare::kernels {
namespace {

template <class Operation>
void run_on_host(const Operation& operation) {
  if (emulator::Rehearsal::skips_kernels()) return;
  const emulator::DeviceAccess access;
  operation.on_cpu(*open_cpu_queue({.threads = 1}));
}

}  // namespace

template <class Key>
void SortByKey<Key>::on_gpu(Queue& /*queue*/) const {
  run_on_host(*this);
}

template <class T>
void MatrixProduct<T>::on_gpu(Queue& /*queue*/) const {
  run_on_host(*this);
}

void ExclusiveScan::on_gpu(Queue& /*queue*/) const { run_on_host(*this); }
void SparseProduct::on_gpu(Queue& /*queue*/) const { run_on_host(*this); }

template void SortByKey<std::uint32_t>::on_gpu(Queue&) const;
template void SortByKey<std::uint64_t>::on_gpu(Queue&) const;
template void MatrixProduct<float>::on_gpu(Queue&) const;
template void MatrixProduct<double>::on_gpu(Queue&) const;

}  // namespace tare::kernels
