// Text is read a round at a time, and a round is cut into pieces for the threads. They look words
// up in the dictionary as it stood before the round. New words then join it in order, so codes do
// not depend on the thread count.

#include <algorithm>
#include <utility>

#include "data/corpus_data.hpp"
#include "io/byte_stream.hpp"
#include "io/file_text.hpp"
#include "runtime/atomic.hpp"

namespace tare {
namespace {

using namespace detail;
using kernels::kNoWord;
using kernels::kStartsSentence;

constexpr std::size_t kTextPieceBytes = 1 << 18;
constexpr std::size_t kPiecesPerThread = 4;

bool is_gap(char byte) { return static_cast<unsigned char>(byte) <= ' '; }

/// Text that begins a file, or right after a word. So it is known whether its first line has a word
/// yet, and no word is cut.
struct TextPiece {
  std::string_view text;
  bool begins_file = false;
  std::vector<Token> tokens;
  Index sentences = 0;
  Ids new_words;  ///< Their codes count on from the dictionary's, until they join it.
  std::vector<Token> new_codes;

  void tokenise(const Ids& dictionary) {
    bool line_is_empty = begins_file;
    for (const char *at = text.data(), *end = at + text.size(); at < end;) {
      Token code = kNoWord;
      if (!is_gap(*at)) {
        const std::string_view word(at, std::find_if(at, end, is_gap));
        at += word.size();
        const std::int32_t known = dictionary.find(word);
        code = known != kUnknown ? known : Token(dictionary.size()) + new_words.add(word);
      } else {
        const char gap = *at++;
        const bool ends_line = gap == '\n' || (gap == '\r' && (at == end || *at != '\n'));
        if (!ends_line || !std::exchange(line_is_empty, true)) continue;
      }
      tokens.push_back(line_is_empty ? code | kStartsSentence : code);
      sentences += line_is_empty ? 1 : 0;
      line_is_empty = code == kNoWord;
    }
  }

  /// Gives new words their lasting codes, and adds to `counts`, which other threads share.
  void recode_and_count(Token first_new_code, std::vector<std::int64_t>& counts) {
    // Common words have low codes. Counting those here first keeps threads from contending.
    constexpr Token kCommonWords = 1 << 12;
    std::vector<std::int64_t> common(kCommonWords);
    for (Token& token : tokens) {
      Token code = token & ~kStartsSentence;
      if (code == kNoWord) continue;
      if (code >= first_new_code) code = new_codes[code - first_new_code];
      token = code | (token & kStartsSentence);
      if (code < kCommonWords) {
        ++common[code];
      } else {
        kernels::atomic_add(counts[code], 1);
      }
    }
    for (Token code = 0; code < kCommonWords; ++code) {
      if (common[code] > 0) kernels::atomic_add(counts[code], common[code]);
    }
  }
};

bool follows_word(std::string_view text, std::size_t at) {
  return is_gap(text[at]) && !is_gap(text[at - 1]);
}

class CorpusReader {
 public:
  explicit CorpusReader(const CorpusOptions& options)
      : data_(options), threads_(kernels::resolve_threads(options.threads)) {}

  void read(ByteStream& stream) {
    std::string text;
    bool begins_file = true;
    for (bool more = true; more;) {
      const std::size_t held = text.size();
      while (more && text.size() - held < threads_ * kPiecesPerThread * kTextPieceBytes) {
        const std::string_view piece = stream.next();
        text += piece;
        more = !piece.empty();
      }
      if (held == 0 && begins_file) require_unpacked(stream.name(), text);
      require(text.find('\0', held) == std::string::npos,
              "{} has a zero byte, so it is not UTF-8 text; convert it", stream.name());
      if (begins_file && text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
      // The last word may go on in the next round.
      std::size_t end = more ? text.size() - 1 : text.size();
      while (more && end > 0 && !follows_word(text, end)) --end;
      if (end == 0) continue;
      add_round(std::string_view(text).substr(0, end), std::exchange(begins_file, false));
      text.erase(0, end);
    }
  }

  Corpus finish(std::int64_t min_count, const std::string& source) && {
    data_.choose_words(dictionary_, counts_, min_count, source);
    for (std::int32_t word = 0; word < data_.words.size(); ++word) {
      if (is_utf8(data_.words.name(word))) continue;
      data_.warnings.push_back(source +
                               " is not all UTF-8; its words are kept byte for byte, and "
                               "other tools may refuse them");
      break;
    }
    return Corpus(std::move(data_));
  }

 private:
  void add_round(std::string_view text, bool begins_file) {
    std::vector<TextPiece> pieces;
    while (!text.empty()) {
      std::size_t end = std::min(kTextPieceBytes, text.size());
      while (end < text.size() && !follows_word(text, end)) ++end;
      pieces.push_back({text.substr(0, end), begins_file && pieces.empty()});
      text.remove_prefix(end);
    }
    kernels::parallel_tasks(threads_, std::ssize(pieces),
                            [&](Index p, int /*worker*/) { pieces[p].tokenise(dictionary_); });
    const Token first_new_code = dictionary_.size();
    for (TextPiece& piece : pieces) {
      for (std::int32_t word = 0; word < piece.new_words.size(); ++word) {
        piece.new_codes.push_back(dictionary_.add(piece.new_words.name(word)));
      }
    }
    counts_.resize(dictionary_.size());
    kernels::parallel_tasks(threads_, std::ssize(pieces), [&](Index p, int /*worker*/) {
      pieces[p].recode_and_count(first_new_code, counts_);
    });
    for (const TextPiece& piece : pieces) {
      data_.store.append(piece.tokens);
      data_.sentences += piece.sentences;
    }
  }

  CorpusData data_;
  int threads_;
  Ids dictionary_;
  std::vector<std::int64_t> counts_;
};

}  // namespace

Corpus read_corpus(const std::vector<std::filesystem::path>& paths, const CorpusOptions& options) {
  CorpusReader reader(options);
  std::string source = "the corpus";
  for (const std::filesystem::path& path : paths) {
    ByteStream stream(path);
    reader.read(stream);
    if (paths.size() == 1) source = stream.name();
  }
  return std::move(reader).finish(options.min_count, source);
}

}  // namespace tare
