#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "io/block.hpp"
#include "io/row_reader.hpp"

namespace tare::detail {
namespace {

constexpr int kStride = 64;
static_assert(kStride <= kReadableSlack);

// The offsets of a stride's stops are written this many at a time, needed or not. A loop that ended
// at the last one would be mispredicted in most strides.
constexpr int kStopsAtOnce = 12;

// Bit i is set if at[i] is `one` or `other`.
std::uint64_t positions_of(char one, char other, const char* at) {
  std::uint64_t bits = 0;
#ifdef __SSE2__
  for (int part = 0; part < kStride; part += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + part));
    const __m128i found = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(one)),
                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8(other)));
    bits |= std::uint64_t{static_cast<std::uint32_t>(_mm_movemask_epi8(found))} << part;
  }
#else
  for (int i = 0; i < kStride; ++i) bits |= std::uint64_t{at[i] == one || at[i] == other} << i;
#endif
  return bits;
}

// Writes the offset of each separator and line end. Returns whether there are just `expected`.
bool find_stops(std::string_view lines, std::string_view separator, Index expected,
                std::uint32_t* offsets) {
  const char mark = separator[0];
  Index found = 0;
  for (std::uint32_t offset = 0; offset < lines.size() && found <= expected; offset += kStride) {
    const char* at = lines.data() + offset;
    prefetch_next_page(at);
    std::uint64_t stops = positions_of(mark, '\n', at);
    if (separator.size() == 2) {
      stops &= positions_of(mark, mark, at + 1) | positions_of('\n', '\n', at);
    }
    if (const std::size_t left = lines.size() - offset; left < kStride) stops &= (1ULL << left) - 1;
    std::uint32_t* out = offsets + found;
    found += std::popcount(stops);
    do {
      for (int stop = 0; stop < kStopsAtOnce; ++stop, stops &= stops - 1) {
        *out++ = offset + std::countr_zero(stops | 1ULL << 63);  // The bit spares a test for 0.
      }
    } while (stops != 0);
  }
  return found == expected;
}

// Takes the blanks, and then the quotes, from around each cell. Returns whether that is all the
// quotes, and leaves nothing else that a `RowReader` would treat differently.
bool strip_cells(Block& block, Index quotes, bool runs) {
  for (Index row = 0, at = 0; row < block.rows(); ++row) {
    for (int column = 0; column < block.width; ++column, ++at) {
      std::string_view cell = trimmed(block.cell(row, column));
      if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') {
        cell = cell.substr(1, cell.size() - 2);
        quotes -= 2;
        if (cell.starts_with('\'')) return false;
      }
      if (cell.empty() && (runs || column == 0)) return false;
      block.begins[at] = cell.data() - block.text;
      block.ends[at] = block.begins[at] + cell.size();
    }
  }
  return quotes == 0;
}

}  // namespace

TARE_FOR_EACH_VECTOR_WIDTH Census take_census(std::string_view text, std::string_view separator) {
  using Counts = std::array<std::uint8_t, kStride>;  // One for each lane of a vector.
  constexpr Index kStridesToOverflow = 255;
  const auto total = [](const Counts& counts) {
    return std::accumulate(counts.begin(), counts.end(), 0);
  };
  const char mark = separator[0];
  Census census;
  while (!text.empty()) {
    Counts line_ends{};
    Counts quotes{};
    Counts blanks{};
    const auto count_lanes = [&](const char* bytes, int lanes) {
      prefetch_next_page(bytes);
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) {
        const char byte = bytes[lane];
        line_ends[lane] += byte == '\n';
        quotes[lane] += byte == '"';
        blanks[lane] += (static_cast<unsigned char>(byte) <= ' ') & (byte != '\n') & (byte != mark);
      }
    };
    const Index strides = std::min(std::ssize(text) / kStride, kStridesToOverflow);
    for (Index at = 0; at < strides; ++at) count_lanes(text.data() + at * kStride, kStride);
    if (strides == 0) count_lanes(text.data(), static_cast<int>(text.size()));
    text.remove_prefix(strides == 0 ? text.size() : strides * kStride);
    census.line_ends += total(line_ends);
    census.quotes += total(quotes);
    census.blanks += total(blanks);
  }
  return census;
}

TARE_FOR_EACH_VECTOR_WIDTH bool cut_plain_rows(std::string_view lines, const Census& census,
                                               std::string_view separator, Block& block) {
  const bool runs = separator == kBlanks;
  const Index rows = census.line_ends;
  const Index width = block.width;
  const Index cells = rows * width;
  if ((separator.size() != 1 && separator != "::") || !lines.ends_with('\n') ||
      cells > std::ssize(lines) || (runs && lines.find('\t') != std::string_view::npos)) {
    return false;
  }

  const char* const text = block.text = lines.data();
  block.starts.resize(rows);
  block.begins.resize(cells);
  block.ends.resize(cells + kStride + kStopsAtOnce);
  std::uint32_t* const begins = block.begins.data();
  std::uint32_t* const ends = block.ends.data();
  if (!find_stops(lines, separator, cells, ends)) return false;
  const auto gap = static_cast<std::uint32_t>(separator.size());
  for (Index at = 1; at < cells; ++at) begins[at] = ends[at - 1] + gap;

  // There are as many line ends as rows, so if each row's last cell has one, no other cell does.
  const char mark = separator[0];
  const char** start = block.starts.data();
  Index padding = census.blanks;
  std::uint32_t next = 0;
  for (Index first = 0; first < cells; first += width) {
    const char lead = text[next];
    std::uint32_t& end = ends[first + width - 1];
    if (text[end] != '\n' || lead == mark || lead == '#' ||
        static_cast<unsigned char>(lead) <= ' ') {
      return false;
    }
    *start++ = text + next;
    begins[first] = next;
    next = end + 1;
    if (padding > 0 && text[end - 1] == '\r') {
      --end;
      --padding;
    }
  }

  // Runs of spaces, and three colons, each look like two separators.
  if (runs || gap > 1) {
    int doubled = 0;
    for (Index at = 0; at < cells; ++at) doubled |= begins[at] + (runs ? 1 : 0) > ends[at];
    if (doubled != 0) return false;
  }
  return (padding == 0 && census.quotes == 0) || strip_cells(block, census.quotes, runs);
}

}  // namespace tare::detail
