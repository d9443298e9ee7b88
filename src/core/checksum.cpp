#include "core/checksum.hpp"

#include <algorithm>

#include <zlib.h>

#ifdef __x86_64__
#include <wmmintrin.h>
#endif

namespace tare::detail {
namespace {

std::uint32_t zlib_checksum(std::uint32_t checksum, const void* bytes, std::size_t size) {
  // zlib takes a null pointer as a request to start again.
  return size == 0 ? checksum : crc32_z(checksum, static_cast<const Bytef*>(bytes), size);
}

#ifdef __x86_64__
constexpr std::size_t kFoldedBytes = 64;

// Carry-less products fold the message into 64 bytes that have the same remainder (Gopal et al.
// 2009), several times as fast as zlib's tables. `size` is a positive multiple of 64.
[[gnu::target("pclmul")]] std::uint32_t folded_checksum(std::uint32_t checksum, const char* bytes,
                                                        std::size_t size) {
  // x^480 and x^544 modulo the polynomial, with their bits reflected.
  const __m128i shifts = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
  const auto part = [&](std::size_t first, std::size_t k) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(bytes + first) + k);
  };
  __m128i sums[] = {part(0, 0) ^ _mm_cvtsi32_si128(static_cast<int>(~checksum)), part(0, 1),
                    part(0, 2), part(0, 3)};
  for (std::size_t done = kFoldedBytes; done < size; done += kFoldedBytes) {
    __builtin_prefetch(bytes + std::min(done + 2048, size));
    for (std::size_t k = 0; k < std::size(sums); ++k) {
      sums[k] = _mm_clmulepi64_si128(sums[k], shifts, 0x00) ^
                _mm_clmulepi64_si128(sums[k], shifts, 0x11) ^ part(done, k);
    }
  }
  return zlib_checksum(~0U, sums, sizeof sums);
}
#endif

}  // namespace

std::uint32_t extend_checksum(std::uint32_t checksum, std::string_view bytes) {
#ifdef __x86_64__
  const std::size_t whole = bytes.size() / kFoldedBytes * kFoldedBytes;
  if (whole > 0 && __builtin_cpu_supports("pclmul")) {
    checksum = folded_checksum(checksum, bytes.data(), whole);
    bytes.remove_prefix(whole);
  }
#endif
  return zlib_checksum(checksum, bytes.data(), bytes.size());
}

}  // namespace tare::detail
