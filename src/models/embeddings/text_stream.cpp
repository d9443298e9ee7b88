#include "models/embeddings/text_stream.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arrays.hpp"
#include "data/corpus_data.hpp"
#include "parallel/team.hpp"

namespace tare::detail {
namespace {

struct TextBuffers {
  Buffer<std::int32_t> words;
  Buffer<std::uint32_t> sentences;
};

}  // namespace

Subsampling::Subsampling(const std::vector<std::int64_t>& counts, std::optional<double> given)
    : kept_counts(counts.size()) {
  const auto total = static_cast<double>(std::reduce(counts.begin(), counts.end()));
  // Among few words, every word is frequent, and the usual 1e-4 would leave nothing to train on.
  for (const double usual : {1e-4, 1e-3, 1e-2, 1e-1}) {
    sample = given.value_or(usual);
    const double threshold = sample * total;
    std::ranges::transform(counts, kept_counts.begin(), [&](double count) {
      return sample == 0 ? count : std::min(count, std::sqrt(threshold * count) + threshold);
    });
    if (given || std::reduce(kept_counts.begin(), kept_counts.end()) >= total / 3) return;
  }
}

TextStream::TextStream(Queue& queue, const Corpus& corpus, const Subsampling& subsampling,
                       int window)
    : queue_(queue), corpus_(corpus.data()), window_(window) {
  std::vector<kernels::WordRule> rules(corpus_.word_of_code.size());
  std::ranges::transform(corpus_.word_of_code, rules.begin(), [&](std::int32_t word) {
    if (word == kUnknown) return kernels::WordRule{};
    const double keep = subsampling.kept_counts[word] / static_cast<double>(corpus_.counts[word]);
    return kernels::WordRule{word, static_cast<float>(keep)};
  });
  rules_ = upload(queue, rules);
}

void TextStream::for_each_text(kernels::Random random, Index bytes_per_token,
                               const Visitor& visit) const {
  bytes_per_token += 24;  // The tokens, their tallies, and this text and the last.
  const Index piece_size =
      std::min<Index>(slice_size(queue_, bytes_per_token, 512 << 20), TokenStore::kBlock);
  const auto share = [&](Index position) {
    return static_cast<double>(position) / static_cast<double>(corpus_.store.size());
  };
  std::vector<Token> scratch;
  TextBuffers text;
  Index sentences = 0;
  for (Index position = 0; position < corpus_.store.size();) {
    const Resident<Token> tokens(queue_, corpus_.store.read(position, piece_size, scratch));
    const kernels::TokenFilter filter{tokens, rules_, position, random};
    const Buffer<Index> tallies = kernels::zeros<Index>(queue_, filter.groups() + 1);
    for_each(queue_, filter.groups(), kernels::CountKept{filter, tallies});
    run(queue_, kernels::ExclusiveScan{tallies});
    const kernels::WindowTally kept{download_one(queue_, tallies, filter.groups())};

    const Index carried = std::min<Index>(window_, text.words.size());
    const Index size = carried + kept.words();
    const TextBuffers last = std::exchange(text, {{queue_, size}, {queue_, size}});
    copy(queue_, last.words.subspan(last.words.size() - carried, carried), text.words);
    copy(queue_, last.sentences.subspan(last.words.size() - carried, carried), text.sentences);
    for_each(
        queue_, filter.groups(),
        kernels::WriteKept{filter, tallies, sentences, text.words.subspan(carried, kept.words()),
                           text.sentences.subspan(carried, kept.words())});

    visit({text.words, text.sentences, carried}, share(position), share(position + tokens.size()));
    position += tokens.size();
    sentences += kept.sentences();
  }
}

Resident<float> sentence_weights(Queue& queue, const Corpus& corpus, View<float> weights) {
  require(weights.empty() || weights.size() == corpus.sentences(),
          "there are {} weights for {} sentences; every line of a corpus has one, even if empty",
          weights.size(), corpus.sentences());
  require(weights.size() <= Index{1} << 32, "at most 2^32 sentences can have weights");
  return checked_weights(queue, weights, weights.size());
}

}  // namespace tare::detail
