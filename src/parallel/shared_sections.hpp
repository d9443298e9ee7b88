#pragma once

// Arrays of a model file that lie end to end over the processes. They pass through process 0 in
// pieces of 4 MB, so it never holds one whole. Only process 0 has a `file`; all calls are
// collective.

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/model_file.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

inline constexpr Index kSectionPieceBytes = 4 << 20;

/// Writes a section, of which this process has `size` elements. `read(first, count)` returns some
/// of those, on the host.
template <class T, class Read>
void put_shared(const Team& team, ModelWriter* file, std::string_view name, Index size,
                const Read& read) {
  constexpr Index kPiece = kSectionPieceBytes / sizeof(T);
  const Share share = team.share(size);
  if (file != nullptr) file->open_section<T>(name, share.total);
  for (Index first = 0; first < share.total; first += kPiece) {
    const Index begin = std::clamp<Index>(first - share.first, 0, size);
    const Index end = std::clamp<Index>(first + kPiece - share.first, 0, size);
    const std::vector<T> piece = team.gather_on_leader<T>(read(begin, end - begin));
    if (file != nullptr) file->append(piece);
  }
}

/// Reads a section, of which this process gets `size` elements, by calls to `write(first, values)`.
template <class T, class Write>
void get_shared(const Team& team, const ModelReader* file, std::string_view name, Index size,
                const Write& write) {
  constexpr Index kPiece = kSectionPieceBytes / sizeof(T);
  const std::vector<Index> sizes = team.gather_each(size);
  const Index total = team.sum(size);
  if (file != nullptr) file->verify(file->count<T>(name) == total, name);
  Index start = 0;
  for (int process = 0; process < team.count(); start += sizes[process++]) {
    for (Index first = 0; first < sizes[process]; first += kPiece) {
      std::vector<T> piece;
      if (file != nullptr) {
        piece = file->get_part<T>(name, start + first, std::min(kPiece, sizes[process] - first));
      }
      std::vector<std::span<const T>> pieces(team.count());
      pieces[process] = piece;
      const std::vector<T> arrived = team.exchange(pieces);
      if (process == team.index()) write(first, arrived);
    }
  }
}

}  // namespace tare::detail
