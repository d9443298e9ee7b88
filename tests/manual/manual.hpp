#pragma once

#include <functional>

#include "tare/tare.hpp"

#include "support/files.hpp"
#include "support/testing.hpp"

#if TARE_HAS_MPI
#include <mpi.h>
#endif

/// What the manual's code takes as given: these names, and in the working folder train.csv,
/// corpus.txt and movies.tare.
class Manual : public testing::Test {
 public:
  Manual();
  ~Manual() override;

  /// Skips a block that asks for a GPU, if there is none.
  static void run(const std::function<void()>& block);

  tare::Context context;
  std::vector<const char*> argv{"program", "train.csv"};
  tare::RatingLog log;
  tare::RatingLog recent;
  tare::Table source;
  tare::Table target;
  tare::Table new_rows;
  std::vector<char> blob;

  tare::MatrixView x{std::vector<float>{0, 1, 2, 3}, 2, 2};
  tare::MatrixView y = x;
  tare::MatrixView vectors = x;
  double sigma = 1;

  /// It is never asked for memory, as the block only opens a context.
  struct MyAllocator : tare::Allocator {
    void* allocate(std::size_t /*bytes*/, CUstream_st* /*stream*/) override { return nullptr; }
    void deallocate(void* /*memory*/, std::size_t /*bytes*/,
                    CUstream_st* /*stream*/) noexcept override {}
  };

  int gpu = 0;
#if TARE_HAS_MPI
  MPI_Comm comm = MPI_COMM_WORLD;
#endif

 private:
  tare::test::TemporaryFolder folder_;
  std::filesystem::path start_ = std::filesystem::current_path();
};
