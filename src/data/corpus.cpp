#include <algorithm>
#include <numeric>
#include <utility>

#include "core/checks.hpp"
#include "data/corpus_data.hpp"

namespace tare {

using namespace detail;

CorpusData::CorpusData(const CorpusOptions& options) : store(options.resident_bytes) {
  check_fields(options);
}

void CorpusData::choose_words(const Ids& names, const std::vector<std::int64_t>& code_counts,
                              std::int64_t min_count, const std::string& source) {
  tokens = std::reduce(code_counts.begin(), code_counts.end());
  require(tokens > 0, "{} is empty: it has no words", source);
  std::vector<std::int32_t> kept;
  for (std::int32_t code = 0; code < names.size(); ++code) {
    if (code_counts[code] >= min_count) kept.push_back(code);
  }
  require(!kept.empty(),
          "no word of {} reaches the minimum count of {}; the highest count is {}, so lower "
          "`min_count`",
          source, min_count, std::ranges::max(code_counts));
  std::ranges::sort(kept, {},
                    [&](std::int32_t code) { return std::pair(-code_counts[code], code); });
  word_of_code.assign(names.size(), kUnknown);
  for (const std::int32_t code : kept) {
    word_of_code[code] = words.add(names.name(code));
    counts.push_back(code_counts[code]);
  }
}

Corpus::Corpus(CorpusData data) : data_(std::make_shared<const CorpusData>(std::move(data))) {}

const Ids& Corpus::words() const { return data_->words; }
const std::vector<std::int64_t>& Corpus::counts() const { return data_->counts; }
std::int64_t Corpus::tokens() const { return data_->tokens; }
std::int64_t Corpus::sentences() const { return data_->sentences; }
const std::vector<std::string>& Corpus::warnings() const { return data_->warnings; }

Corpus make_corpus(const Ids& ids, View<std::int32_t> tokens, View<std::int64_t> offsets,
                   const CorpusOptions& options) {
  CorpusData data(options);
  const auto starts = offsets.empty() ? std::vector<Index>{0, tokens.size()} : offsets.to_vector();
  require(starts.front() == 0 && starts.back() == tokens.size() && std::ranges::is_sorted(starts),
          "the sentence offsets must ascend from 0 to the number of tokens, {}", tokens.size());
  data.sentences = std::ssize(starts) - 1;

  constexpr Index kPiece = 1 << 20;
  std::vector<std::int64_t> counts(ids.size());
  std::vector<Token> coded;
  auto start = starts.begin();
  const auto pass_empty_sentences = [&](Index at) {
    for (; start + 1 < starts.end() && start[1] == at; ++start) {
      coded.push_back(kernels::kNoWord | kernels::kStartsSentence);
    }
  };
  for (Index at = 0; at < tokens.size(); coded.clear()) {
    const View piece(tokens.data() + at, std::min(kPiece, tokens.size() - at), tokens.memory());
    for (const std::int32_t code : piece.to_vector()) {
      require(code >= 0 && code < ids.size(), "token {} is {}, and there are {} ids", at + 1, code,
              ids.size());
      ++counts[code];
      if (*start == at) pass_empty_sentences(at);
      const bool first = *start == at++;
      coded.push_back(code | (first ? kernels::kStartsSentence : 0));
      if (first) ++start;
    }
    data.store.append(coded);
  }
  data.choose_words(ids, counts, options.min_count, "the corpus");
  return Corpus(std::move(data));
}

}  // namespace tare
