// Corpora, and the files of word vectors and of their tests.

#include <bit>
#include <cmath>
#include <map>
#include <random>

#include <zlib.h>

#include "tare/corpus.hpp"
#include "tare/word_vectors.hpp"

#include "data/corpus_data.hpp"
#include "models/embeddings/text_stream.hpp"
#include "support/files.hpp"
#include "support/testing.hpp"

namespace tare::test {
namespace {

/// The corpus as text again, with "?" for a rare word and "|" before each sentence.
std::string spelled(const Corpus& corpus) {
  const detail::CorpusData& data = corpus.data();
  std::vector<kernels::Token> scratch;
  std::string text;
  for (std::int64_t at = 0; at < data.store.size();) {
    for (const kernels::Token token : data.store.read(at, 1000, scratch)) {
      ++at;
      text += token >= kernels::kStartsSentence ? '|' : ' ';
      const kernels::Token code = token & ~kernels::kStartsSentence;
      if (code == kernels::kNoWord) continue;
      const std::int32_t word = data.word_of_code[code];
      text += word == kUnknown ? "?" : data.words.name(word);
    }
  }
  return text;
}

class Words : public ::testing::Test {
 protected:
  Corpus corpus_of(std::string_view text, const CorpusOptions& options = {.min_count = 1}) {
    return read_corpus({folder.write("corpus.txt", text)}, options);
  }

  WordVectors vectors_of(std::string_view content) {
    return read_word_vectors(folder.write("words.vec", content),
                             {.on_warning = [&](const std::string& text) { warning = text; }});
  }

  std::filesystem::path gzipped(const std::string& text) {
    gzFile file = gzopen((folder / "packed.gz").c_str(), "wb");
    gzputs(file, text.c_str());
    gzclose(file);
    return folder / "packed.gz";
  }

  TemporaryFolder folder;
  std::string warning;
};

TEST_F(Words, LinesAreSentencesAndWordsGoByFrequency) {
  const Corpus corpus = corpus_of(
      "\xef\xbb\xbf"
      "b a\tc  a\r\n\n \r\nc a b c Z",
      {.min_count = 2});
  EXPECT_EQ(spelled(corpus), "|b a c a|||c a b c ?");
  EXPECT_EQ(corpus.words().find("a"), 0);
  EXPECT_EQ(corpus.words().find("c"), 1);
  EXPECT_EQ(corpus.counts(), (std::vector<std::int64_t>{3, 3, 2}));
  EXPECT_EQ(corpus.tokens(), 9);
  EXPECT_EQ(corpus.sentences(), 4);
  EXPECT_TRUE(corpus.warnings().empty());
  EXPECT_EQ(spelled(corpus_of("a b\rc\r\nd\r")), "|a b|c|d");
  EXPECT_TRUE(contains(corpus_of("caf\xe9").warnings().at(0), "not all UTF-8"));
}

TEST_F(Words, SeveralFilesPlainOrGzipEachStartALine) {
  const Corpus corpus = read_corpus(
      {folder.write("a", "a b"), folder.write("b", ""), gzipped("b c\nd\n")}, {.min_count = 1});
  EXPECT_EQ(spelled(corpus), "|a b|b c|d");
  const std::string packed = folder.read("packed.gz");
  const auto tokens_in = [&](const std::string& bytes) {
    return read_corpus({folder.write("joined", bytes)}, {.min_count = 1}).tokens();
  };
  EXPECT_EQ(tokens_in(packed + packed + std::string(100'000, '\0')), 6);
  EXPECT_ERROR(InvalidInput, "the gzip data is damaged", tokens_in(packed + "e f\n"));
  EXPECT_ERROR(InvalidInput, "cut short", corpus_of(packed.substr(0, packed.size() - 6)));
}

TEST_F(Words, ALargeCorpusIsTheSameAtAnyThreadCountAndOnFile) {
  std::mt19937 random(1);
  std::string text;
  std::string expected = "|";
  std::map<std::string, std::int64_t> counts;
  while (text.size() < 1'300'000) {
    const std::string word = "word-number-" + std::to_string(random() % (1 + random() % 9000));
    const int gap = static_cast<int>(random() % 4);
    text += word + std::array{" ", "  \t", " \r\n", "\n\n"}[gap];
    expected += word + std::array{" ", " ", "|", "||"}[gap];
    ++counts[word];
  }
  expected.pop_back();
  const Corpus serial = corpus_of(text, {.min_count = 1, .threads = 1});
  const Corpus spilled = corpus_of(text, {.min_count = 1, .threads = 3, .resident_bytes = 10'001});
  EXPECT_TRUE(spelled(serial) == expected);
  EXPECT_TRUE(spelled(spilled) == expected);
  EXPECT_TRUE(serial.words() == spilled.words());
  for (const auto& [word, count] : counts)
    ASSERT_EQ(spilled.counts().at(spilled.words().find(word)), count);
}

TEST_F(Words, ALongTokenIsNeverCut) {
  std::string chinese;
  for (int i = 0; i < 40; ++i) chinese += "漢";
  const std::string huge(1'100'000, 'x');  // More than one thread reads at a time.
  const Corpus corpus =
      corpus_of(chinese + " " + huge + " " + chinese, {.min_count = 1, .threads = 1});
  ASSERT_EQ(corpus.words().size(), 2);
  for (const VectorFormat format : {VectorFormat::text, VectorFormat::binary}) {
    write_word_vectors(folder / "out", {corpus.words(), {1, 2}}, format);
    const WordVectors read = read_word_vectors(folder / "out");
    EXPECT_EQ(read.words().name(0), chinese);
    EXPECT_TRUE(read.words().name(1) == huge);
  }
}

TEST_F(Words, ACorpusWithNothingToLearnSaysWhy) {
  EXPECT_ERROR(InvalidInput, "corpus.txt is empty", corpus_of(""));
  EXPECT_ERROR(InvalidInput, "corpus.txt is empty", corpus_of(" \n\n"));
  EXPECT_ERROR(InvalidInput, "minimum count of 5; the highest count is 2", corpus_of("a b a", {}));
  EXPECT_ERROR(InvalidInput, "zero byte", corpus_of(std::string("a\0b\0", 4)));
  EXPECT_ERROR(InvalidInput, "cannot read", read_corpus({folder / "missing"}));
  EXPECT_ERROR(InvalidInput, "cannot read", read_corpus({folder.path()}));
}

TEST_F(Words, SequencesOfIdsKeepTheirEmptySentences) {
  const std::vector<std::int32_t> tokens = {2, 0, 2, 1};
  const auto make = [&](std::int32_t ids, const std::vector<std::int64_t>& offsets) {
    return make_corpus(Ids::numbered(ids), tokens, offsets, {.min_count = 1});
  };
  EXPECT_EQ(spelled(make(4, {0, 0, 3, 3, 3, 4})), "||2 0 2|||1");
  EXPECT_EQ(make(4, {0, 4, 4}).sentences(), 2);
  EXPECT_EQ(spelled(make(4, {})), "|2 0 2 1");
  EXPECT_ERROR(InvalidInput, "offsets", make(4, {0, 3}));
  EXPECT_ERROR(InvalidInput, "token 1 is 2", make(2, {}));
}

TEST_F(Words, TokensPast2To31AreStillCounted) {
  detail::CorpusData data({});
  data.choose_words(Ids::numbered(3), {3'000'000'000, 7'000'000'000, 4}, 5, "");
  EXPECT_EQ(data.tokens, 10'000'000'004);
  EXPECT_EQ(data.counts, (std::vector<std::int64_t>{7'000'000'000, 3'000'000'000}));
  EXPECT_TRUE(all_near(detail::Subsampling(data.counts, 1e-4).kept_counts,
                       {std::sqrt(7e15) + 1e6, std::sqrt(3e15) + 1e6}, 1));
}

TEST_F(Words, VectorsComeBackWithTheSameBits) {
  std::mt19937 random(1);
  std::vector<float> values;
  while (values.size() < 3000) {
    const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(random()));
    if (std::isfinite(value)) values.push_back(value);
  }
  const WordVectors vectors(Ids::numbered(1000), values);
  for (const VectorFormat format : {VectorFormat::text, VectorFormat::binary}) {
    write_word_vectors(folder / "out", vectors, format);
    const WordVectors read = read_word_vectors(folder / "out");
    EXPECT_TRUE(read.words() == vectors.words());
    EXPECT_EQ(read.matrix().values.to_vector(), values);
  }
}

// 1 and -2 as little-endian floats; then a float whose bytes are a line break and spaces, and 0.5.
const std::string first_row("\0\0\x80\x3f\0\0\0\xc0", 8);
const std::string second_row("\n   \0\0\0\x3f", 8);

TEST_F(Words, FilesAreAsWord2vecWritesThem) {
  Ids words;
  words.add("a");
  write_word_vectors(folder / "text", {words, {1, -2}});
  write_word_vectors(folder / "binary", {words, {1, -2}}, VectorFormat::binary);
  EXPECT_EQ(folder.read("text"), "1 2\na 1 -2\n");
  EXPECT_EQ(folder.read("binary"), "1 2\na " + first_row + "\n");
}

TEST_F(Words, BinaryVectorsLoadWithAndWithoutNewlines) {
  for (const std::string end : {"", "\n"}) {
    const WordVectors read = vectors_of(
        std::string("2 2\na ").append(first_row + end).append("b ").append(second_row + end));
    EXPECT_EQ(read.words().name(1), "b");
    EXPECT_TRUE(all_near(read.matrix().values, {1, -2, 0, 0.5}, 1e-18));
  }
}

TEST_F(Words, TextVectorsLoadInEveryDialect) {
  for (const char* text :
       {"2 2\na 1 -2\nb 0 .5\n", "2 2\r\na 1.0 -2e0 \r\nb 0 0.5 \r\n\r\n", "a 1 -2\nb 0 .5"}) {
    EXPECT_TRUE(all_near(vectors_of(text).matrix().values, {1, -2, 0, 0.5}, 0));
  }
  EXPECT_EQ(read_word_vectors(gzipped("a 1 2 3\n")).dimensions(), 3);
  for (const char* text :
       {"3 2\na 1 2\n  3 4\nb 5 6\n", "  3.5 4\na 1 2\nb 5 6\n", "a 1 2\n 3 4\nb 5 6\n"}) {
    EXPECT_TRUE(all_near(vectors_of(text).matrix().values, {1, 2, 5, 6}, 0)) << text;
  }
  EXPECT_EQ(vectors_of("a 1 2\n. . . 3 4\n").words().name(1), ". . .");
  EXPECT_TRUE(all_near(vectors_of("a 1 2\na 3 4\nb 5 6\n").matrix().values, {1, 2, 5, 6}, 0));
  EXPECT_TRUE(contains(warning, "'a'"));
}

TEST_F(Words, DamagedVectorFilesAreRefused) {
  EXPECT_ERROR(InvalidInput, "is empty", vectors_of(""));
  EXPECT_ERROR(InvalidInput, "does not hold word vectors", vectors_of("user,item\n"));
  EXPECT_ERROR(InvalidInput, "line 2: 'a' has 3 numbers", vectors_of("1 2\na 1 2 3\n"));
  EXPECT_ERROR(InvalidInput, "line 2: 'nan' is not a finite", vectors_of("a 1 2\nb 1 nan\n"));
  EXPECT_ERROR(InvalidInput, "has 1 vectors", vectors_of("2 2\na 1 2\n"));
  EXPECT_ERROR(InvalidInput, "too short", vectors_of("4000000000 4000000000\na 1 2\n"));
  EXPECT_ERROR(InvalidInput, "cut short in vector 2", vectors_of("2 2\na " + first_row + "b 12"));
  EXPECT_ERROR(InvalidInput, "goes on after", vectors_of("1 2\na " + first_row + "b " + first_row));
  EXPECT_ERROR(InvalidInput, "words.vec: the vector of 'a' is not finite",
               vectors_of("1 1\na \xff\xff\xff\xff"));
}

TEST_F(Words, ATokenWithASpaceIsRefusedOnExport) {
  for (const char* word : {"new york", "a\nb", ""}) {
    Ids words;
    words.add(word);
    for (const VectorFormat format : {VectorFormat::text, VectorFormat::binary}) {
      EXPECT_ERROR(InvalidInput, "holds a space",
                   write_word_vectors(folder / "out", {words, {1}}, format));
    }
  }
  EXPECT_TRUE(folder.list().empty());
}

TEST_F(Words, TestFilesSkipCommentsHeadersAndSections) {
  const auto pairs =
      read_word_pairs(folder.write("p", "# x\nw1,w2,score\nnew york\tcity\t7.5\na b 1\n"));
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[0].first, "new york");
  EXPECT_EQ(pairs[0].similarity, 7.5);
  EXPECT_EQ(read_analogies(folder.write("a", ": capitals\na b c d\r\n")).at(0).answer, "d");
  EXPECT_ERROR(InvalidInput, "line 2: 'x' is not a number",
               read_word_pairs(folder.write("p", "a b 1\na b x\n")));
  EXPECT_ERROR(InvalidInput, "line 1: 'a b c' is not four words",
               read_analogies(folder.write("a", "a b c\n")));
}

}  // namespace
}  // namespace tare::test
