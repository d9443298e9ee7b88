#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_text.hpp"

// Compiles a function for AVX-512 and AVX2 too, and picks at load time, which TSan cannot survive.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define TARE_FOR_EACH_VECTOR_WIDTH \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define TARE_FOR_EACH_VECTOR_WIDTH
#endif

namespace tare::detail {

/// The cells of consecutive rows, few enough to stay in cache while each column is converted. Each
/// worker refills its own, and the alignment keeps them off each other's cache lines.
struct alignas(64) Block {
  Index number = 0;  ///< Its place among the sheet's blocks.
  int worker = 0;
  int width = 0;
  std::vector<const char*> starts;  ///< Of each row in the file, for messages.

  const char* text = nullptr;         ///< In the file, or `copies`.
  std::vector<std::uint32_t> begins;  ///< Of each cell in `text`, row by row.
  std::vector<std::uint32_t> ends;
  std::string copies;  ///< The cells of unusual rows, which may differ from the file's bytes.

  Index rows() const { return std::ssize(starts); }

  std::string_view cell(Index row, int column) const {
    const Index at = row * width + column;
    return {text + begins[at], text + ends[at]};
  }
};

}  // namespace tare::detail
