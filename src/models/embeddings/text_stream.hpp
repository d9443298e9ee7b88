#pragma once

// A corpus as pieces of text on the device.

#include <functional>
#include <optional>
#include <vector>

#include "tare/corpus.hpp"

#include "core/device.hpp"
#include "parallel/team.hpp"
#include "text/text.hpp"

namespace tare::detail {

/// Which occurrences of frequent words are kept (Mikolov et al. 2013).
struct Subsampling {
  /// `given` is as `SkipGramOptions::sample`.
  Subsampling(const std::vector<std::int64_t>& counts, std::optional<double> given);

  double sample = 0;
  std::vector<double> kept_counts;  ///< How many occurrences of each word are expected to stay.
};

/// Even a corpus that would fit is streamed. At 4 bytes a token the bus is far faster than
/// training, and the host reads the next piece while the device works on this one.
class TextStream {
 public:
  /// `begin` and `end` are the shares of the corpus that lie before the text's two ends.
  using Visitor = std::function<void(const kernels::Text& text, double begin, double end)>;

  /// Each text starts with the last `window` words of the one before.
  TextStream(Queue& queue, const Corpus& corpus, const Subsampling& subsampling, int window);

  /// Goes through the corpus once, in pieces that leave the visitor `bytes_per_token` of workspace.
  void for_each_text(kernels::Random random, Index bytes_per_token, const Visitor& visit) const;

 private:
  Queue& queue_;
  const CorpusData& corpus_;
  int window_;
  Buffer<kernels::WordRule> rules_;
};

/// As `checked_weights`, for a corpus's sentences.
Resident<float> sentence_weights(Queue& queue, const Corpus& corpus, View<float> weights);

}  // namespace tare::detail
