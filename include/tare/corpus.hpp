#pragma once

// Text, or sequences of items, as numbered words. docs/embeddings.md has the rules.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

namespace detail {
struct CorpusData;
}  // namespace detail

/// Which words of a text are kept, and how it is read.
struct CorpusOptions {
  /// Words that occur less often are left out, and the gaps close.
  std::int64_t min_count = 5;
  /// Reader threads; 0 uses every core. The result is the same for any number.
  int threads = 0;
  /// The most host memory for the tokens, at 4 bytes each. The rest go to an unnamed file in the
  /// system's temporary folder (TMPDIR), and are streamed from there.
  std::size_t resident_bytes = std::size_t{1} << 30;
};

inline Fields fields(CorpusOptions& options) {
  return {Field("min_count", &options.min_count, "Leave out rarer words").at_least(1),
          Field("threads", &options.threads, "Reader threads; 0 uses every core").at_least(0),
          Field("resident_bytes", &options.resident_bytes,
                "Memory for the corpus; the rest streams from a temporary file")};
}

/// A tokenised corpus and its vocabulary. It is immutable, copies share their storage, and many
/// threads may use one at once.
class Corpus {
 public:
  /// The words that reach `min_count`: the most frequent first, and ties in order of appearance.
  const Ids& words() const;
  /// How often each of `words()` occurs.
  const std::vector<std::int64_t>& counts() const;
  /// All the tokens, those of rare words included.
  std::int64_t tokens() const;
  /// All the sentences or lines, empty ones included.
  std::int64_t sentences() const;
  const std::vector<std::string>& warnings() const;

  /// For the library's own use.
  explicit Corpus(detail::CorpusData data);
  const detail::CorpusData& data() const { return *data_; }

 private:
  std::shared_ptr<const detail::CorpusData> data_;
};

/// Reads text files in order, once, on every core. A path is a plain or gzip file, or "-" for
/// standard input. A line is a sentence, of any length; spaces and control codes part its words,
/// which are kept byte for byte. Throws `InvalidInput` if a file is unreadable or not text, if the
/// corpus is empty, or if no word reaches `min_count`; `IoError` if the temporary file fails.
Corpus read_corpus(const std::vector<std::filesystem::path>& paths,
                   const CorpusOptions& options = {});

/// A corpus of sequences, such as each user's items. `tokens` are indices into `ids`, and sentence
/// s is the tokens [offsets[s], offsets[s + 1]); with no offsets, all are one sentence. Ties in
/// frequency go by the order of `ids`. Copies the tokens, and throws as `read_corpus` does.
Corpus make_corpus(const Ids& ids, View<std::int32_t> tokens, View<std::int64_t> offsets = {},
                   const CorpusOptions& options = {});

}  // namespace tare
