#pragma once

// Word vectors: their files, nearest words, and the usual tests of their quality.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/ids.hpp"
#include "tare/io.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// A vector for each word. It is immutable, copies share their storage, and many threads may use
/// one at once, each with its own context.
class WordVectors {
 public:
  /// `values` has one row for each word, in order. Throws `InvalidInput` if there are no words, if
  /// the rows cannot be equally long, or if a value is not finite.
  WordVectors(Ids words, std::vector<float> values);

  /// A copy whose values are on the context's device, so that searches there do not upload them.
  WordVectors on_device(Context& context) const;

  const Ids& words() const { return *words_; }
  int dimensions() const { return static_cast<int>(values_.size() / words_->size()); }
  /// Lasts as long as the object.
  MatrixView matrix() const { return {values_, words_->size(), dimensions()}; }

 private:
  std::shared_ptr<const Ids> words_;
  Array<float> values_;
};

/// word2vec's two formats.
enum class VectorFormat { text, binary };

/// Reads word2vec's text or binary format or GloVe's text, whichever the content is, as the readers
/// of io.hpp do. Of `options` it uses `threads` and `on_warning`. A repeated word keeps its first
/// vector, with a warning.
WordVectors read_word_vectors(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes as the writers of io.hpp do; text reads back to the same bits. Throws `InvalidInput` for
/// a word that is empty or holds a space or a control code, since the formats cannot store it.
void write_word_vectors(const std::filesystem::path& path, const WordVectors& vectors,
                        VectorFormat format = VectorFormat::text);

/// The words nearest by cosine to the sum of the unit vectors of `like` less those of `unlike`,
/// best first, without those words: `{"king", "woman"}, {"man"}` asks an analogy. Returns `count`,
/// or all that there are. Costs O(words x dimensions). Throws `InvalidInput` for an unknown word.
std::vector<Scored> nearest_words(Context& context, const WordVectors& vectors,
                                  const std::vector<std::string>& like,
                                  const std::vector<std::string>& unlike = {},
                                  std::int32_t count = 10);

/// Two words, and how alike people find them.
struct WordPair {
  std::string first;
  std::string second;
  double similarity = 0;
};

/// `a` is to `b` as `c` is to `answer`.
struct Analogy {
  std::string a;
  std::string b;
  std::string c;
  std::string answer;
};

/// Reads lines of two words and a number, parted by tabs, commas or spaces. Comments (#) and a
/// header are passed over. Throws as the readers of io.hpp do.
std::vector<WordPair> read_word_pairs(const std::filesystem::path& path,
                                      const ReadOptions& options = {});
/// Reads lines of four words. Comments (#) and section titles (:) are passed over.
std::vector<Analogy> read_analogies(const std::filesystem::path& path,
                                    const ReadOptions& options = {});

/// The result of a test. Tests ignore case, taking a word's earliest spelling in the vectors, and
/// skip the items that have an unknown word.
struct WordTestScore {
  double score = 0;
  std::int64_t used = 0;  ///< The items that were not skipped.
  double coverage = 0;    ///< Their share of all items.
};

/// Spearman's correlation of the cosines with the similarities; ties share their mean rank.
/// Throws `InvalidInput` if fewer than two pairs are usable, or if either side is constant.
WordTestScore evaluate_word_pairs(Context& context, const WordVectors& vectors,
                                  const std::vector<WordPair>& pairs);

/// The share of analogies whose answer is the word nearest to b - a + c, those three aside. Costs
/// O(analogies x words x dimensions). Throws `InvalidInput` if none is usable.
WordTestScore evaluate_analogies(Context& context, const WordVectors& vectors,
                                 const std::vector<Analogy>& analogies);

}  // namespace tare
