#pragma once

// What a Corpus holds. Tokens keep the codes that they got when they were read; the few that are
// rare words are dropped on the device, which saves a second pass over the corpus.

#include <cstdint>
#include <string>
#include <vector>

#include "tare/corpus.hpp"

#include "data/token_store.hpp"

namespace tare::detail {

struct CorpusData {
  /// Checks the options.
  explicit CorpusData(const CorpusOptions& options);

  /// Fills in the vocabulary and the token count from each code's name and count. `source` names
  /// the corpus in errors.
  void choose_words(const Ids& names, const std::vector<std::int64_t>& code_counts,
                    std::int64_t min_count, const std::string& source);

  TokenStore store;
  std::int64_t tokens = 0;
  std::int64_t sentences = 0;
  Ids words;
  std::vector<std::int64_t> counts;
  std::vector<std::int32_t> word_of_code;  ///< `kUnknown` for a rare word.
  std::vector<std::string> warnings;
};

}  // namespace tare::detail
