#include "device/elementwise.cuh"
#include "fm/design.hpp"
#include "fm/posterior.hpp"

namespace tare::kernels {

template struct GpuForEach<fm::AddPredictions>;
template struct GpuForEach<fm::FinishPredictions>;
template struct GpuReduce<fm::TotalLoss>;

template struct GpuForEach<fm::StartPanel>;

template struct GpuForEach<fm::StartRows>;
template struct GpuReduce<fm::ErrorMoments>;
template struct GpuForEach<fm::DrawNoisePrecision>;
template struct GpuForEach<fm::UpdateBias>;
template struct GpuForEach<fm::ShiftErrors>;
template struct GpuForEach<fm::DrawNormals>;
template struct GpuForEach<fm::SumParameters>;
template struct GpuForEach<fm::DrawPriors>;

template struct GpuReduce<fm::FindUnorderedRow>;
template struct GpuReduce<fm::RenumberColumns>;
template struct GpuForEach<fm::CountEntries<fm::LogRows>>;
template struct GpuForEach<fm::CountEntries<fm::PairKeys>>;
template struct GpuForEach<fm::CountEntries<fm::PolynomialRows>>;
template struct GpuForEach<fm::WriteEntries<fm::LogRows>>;
template struct GpuForEach<fm::WriteEntries<fm::PolynomialRows>>;
template struct GpuForEach<fm::WritePairKeys>;
template struct GpuReduce<fm::FindNonBinary>;
template struct GpuReduce<fm::CountSigns>;
template struct GpuForEach<fm::ClassLabels>;
template struct GpuReduce<fm::ClassTerms>;

}  // namespace tare::kernels
