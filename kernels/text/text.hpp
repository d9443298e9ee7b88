#pragma once

// From a corpus's stored tokens to the text that is trained on: rare words go, and frequent ones
// are thinned. It is a stream compaction: CountKept, an exclusive scan, then WriteKept.

#include <cstdint>

#include "runtime/dispatch.hpp"
#include "runtime/random.hpp"

namespace tare::kernels {

/// A word's code, plus `kStartsSentence` if it is the first of a sentence.
using Token = std::uint32_t;
inline constexpr Token kStartsSentence = 1U << 31;
/// The code that holds the place of a sentence with no words.
inline constexpr Token kNoWord = kStartsSentence - 1;

/// What becomes of a code.
struct alignas(8) WordRule {
  std::int32_t word = -1;  ///< Its row in the tables, or -1 to drop it.
  float keep = 0;          ///< The chance that an occurrence stays.
};

/// Words in order, each with the number of its sentence modulo 2^32.
struct Text {
  Span<const std::int32_t> words;
  Span<const std::uint32_t> sentences;
  /// The words before this one end the previous piece of the corpus. They are context only.
  Index first = 0;
};

struct TokenFilter {
  /// The tokens that one call of a body handles: two sectors of memory.
  static constexpr Index kGroup = 16;

  Span<const Token> tokens;
  Span<const WordRule> rules;
  Index position = 0;  ///< Of tokens[0] in the corpus, so that draws ignore how it is cut.
  Random random;

  TARE_HOST_DEVICE Index groups() const { return ceil_div(tokens.size(), kGroup); }
  TARE_HOST_DEVICE Index end_of(Index group) const {
    return group + 1 < groups() ? (group + 1) * kGroup : tokens.size();
  }

  /// The word at `i`, or -1 if it is dropped.
  TARE_HOST_DEVICE std::int32_t word_at(Index i) const {
    const Token code = tokens[i] & ~kStartsSentence;
    if (code == kNoWord) return -1;
    const WordRule rule = rules[code];
    const float draw = static_cast<float>(random.bits(position + i) >> 40) * 0x1p-24F;
    return draw < rule.keep ? rule.word : -1;
  }
};

/// Two counts in one number, so that a single scan places both the words and the sentences.
struct WindowTally {
  static constexpr Index kSentence = Index{1} << 32;
  Index packed = 0;

  TARE_HOST_DEVICE Index words() const { return packed % kSentence; }
  TARE_HOST_DEVICE Index sentences() const { return packed / kSentence; }
};

/// Over groups: the packed `WindowTally` of each.
struct CountKept {
  TokenFilter filter;
  Span<Index> tallies;
  TARE_HOST_DEVICE void operator()(Index group) const {
    Index tally = 0;
    for (Index i = group * TokenFilter::kGroup; i < filter.end_of(group); ++i) {
      tally += filter.word_at(i) >= 0 ? 1 : 0;
      tally += filter.tokens[i] >= kStartsSentence ? WindowTally::kSentence : 0;
    }
    tallies[group] = tally;
  }
};

/// Over groups, once the tallies are scanned.
struct WriteKept {
  TokenFilter filter;
  Span<const Index> tallies;
  Index earlier_sentences;
  Span<std::int32_t> words;
  Span<std::uint32_t> sentences;
  TARE_HOST_DEVICE void operator()(Index group) const {
    const WindowTally before{tallies[group]};
    Index out = before.words();
    Index sentence = earlier_sentences + before.sentences() - 1;
    for (Index i = group * TokenFilter::kGroup; i < filter.end_of(group); ++i) {
      if (filter.tokens[i] >= kStartsSentence) ++sentence;
      const std::int32_t word = filter.word_at(i);
      if (word < 0) continue;
      words[out] = word;
      sentences[out++] = static_cast<std::uint32_t>(sentence);
    }
  }
};

}  // namespace tare::kernels
