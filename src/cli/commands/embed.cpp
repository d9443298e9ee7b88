#include <chrono>
#include <cmath>

#include "tare/embeddings.hpp"

#include "command.hpp"
#include "inputs.hpp"

namespace tare::cli {
namespace {

class Embed final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.inputs("CORPUS", paths_,
                 "Text with a sentence on each line; plain, gzip, or - for standard input");
    flags.output("-o,--output", output_, "Where to write the vectors, in word2vec's format");
    flags.flag("--binary", binary_, "Write the binary format in place of text");
    flags.output("--contexts", contexts_path_, "Where to write the context vectors",
                 Need::optional);
    flags.input("--weights", weights_path_, "One weight for each line of the corpus",
                Need::optional);
    flags.add(fields(options_) + fields(reading_), {{"threads", ""}});
  }

  Report run(Job& job) override {
    Context& context = job.context();
    reading_.threads = job.threads();
    const Corpus corpus = read_corpus({paths_.begin(), paths_.end()}, reading_);
    job.warn(corpus.warnings());
    options_.weights = Inputs().weights(job, weights_path_, corpus.sentences(), "the corpus");

    const auto start = std::chrono::steady_clock::now();
    auto [vectors, report] = embed(context, corpus, options_);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    job.warn(report.warnings);
    const VectorFormat format = binary_ ? VectorFormat::binary : VectorFormat::text;
    write_word_vectors(output_, vectors.words, format);
    if (!contexts_path_.empty()) write_word_vectors(contexts_path_, vectors.contexts, format);

    const int passes = options_.method == EmbedMethod::skipgram ? report.iterations : 1;
    Report result{{"words", corpus.words().size()},
                  {"tokens", corpus.tokens()},
                  {"sentences", corpus.sentences()},
                  {"method", name_of(options_.method)},
                  {"iterations", report.iterations},
                  {"objective", report.objective},
                  {"words_per_second",
                   std::llround(static_cast<double>(corpus.tokens()) * passes / elapsed.count())},
                  {"options", report_of(fields(report.options))}};
    for (std::string flags; const std::string& name : report.chosen) {
      flags += fmt::format(" --{} {}", name, find_field(fields(report.options), name).text());
      result["chosen"] = flags.substr(1);
    }
    result["output"] = output_;
    return result;
  }

 private:
  std::vector<std::string> paths_;
  std::string output_;
  std::string contexts_path_;
  std::string weights_path_;
  bool binary_ = false;
  CorpusOptions reading_;
  EmbedOptions options_;
};

}  // namespace

CommandEntry embed_command() {
  return {"embed", "Train word vectors on text", "tare embed corpus.txt.gz --size 100 -o words.vec",
          std::make_shared<Embed>()};
}

}  // namespace tare::cli
