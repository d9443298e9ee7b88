#include <chrono>
#include <cmath>

#include "tare/embeddings.hpp"

#include "command.hpp"
#include "inputs.hpp"

namespace tare::cli {
namespace {

enum class Method { skipgram, counts, softmax, pmi };

const Names<Method> method_names{{"skipgram", Method::skipgram},
                                 {"counts", Method::counts},
                                 {"softmax", Method::softmax},
                                 {"pmi", Method::pmi}};
const Names<Noise> noise_names{
    {"uniform", Noise::uniform}, {"unigram", Noise::unigram}, {"smoothed", Noise::smoothed}};

/// A trainer's result, whatever its options.
struct Trained {
  template <class Options>
  Trained(Fitted<Embeddings, Options> fitted)
      : vectors(std::move(fitted.model)),
        iterations(fitted.report.iterations),
        objective(fitted.report.objective),
        warnings(std::move(fitted.report.warnings)) {
    if constexpr (requires(Options used) { used.concurrency; }) {
      choices["concurrency"] = *fitted.report.options.concurrency;
    }
    if constexpr (requires(Options used) { used.sample; }) {
      choices["sample"] = *fitted.report.options.sample;
    }
  }

  Embeddings vectors;
  int iterations;
  double objective;
  std::vector<std::string> warnings;
  Report choices = Report::object();
};

class Embed final : public Command {
 public:
  void declare(Flags& flags) override {
    flags.inputs("CORPUS", paths_,
                 "Text with a sentence on each line; plain, gzip, or - for standard input");
    flags.output("-o,--output", output_, "Where to write the vectors, in word2vec's format");
    flags.flag("--binary", binary_, "Write the binary format in place of text");
    flags.output("--contexts", contexts_path_, "Where to write the context vectors",
                 Need::optional);
    flags.choice("--method", method_, method_names,
                 "Train on the text (skipgram), or on its co-occurrence counts");
    flags.option("--size", options_.size, "Dimensions of a vector");
    flags.option("--window", options_.window, "Words of context on each side");
    flags.option("--negative", options_.negative, "Negatives for each pair");
    flags.choice("--noise", options_.noise, noise_names,
                 "How negatives are drawn; smoothed is count^0.75");
    flags.option("--sample", options_.sample,
                 "Thin the words above this share of the corpus; 0 keeps all. By default 1e-4, or "
                 "more for a small vocabulary");
    flags.option("--min-count", reading_.min_count, "Leave out rarer words");
    flags.option("--iterations", iterations_,
                 "Passes; by default 5, or 200 for softmax and 10 for pmi");
    flags.option("--rate", rate_, "First step size; by default 0.025, or 0.05 for softmax");
    flags.flag("--tied", options_.tied, "One table for words and contexts");
    flags.input("--weights", weights_path_, "One weight for each line of the corpus",
                Need::optional);
    flags.option("--concurrency", options_.concurrency,
                 "Most windows trained at once; 1 gives repeatable results");
    flags.option("--draws", draws_, "Pairs in each pass of the counts method; by default all");
    flags.option("--l2", l2_, "Penalty of the pmi method");
    flags.option("--alpha", alpha_, "Weight with which the pmi method pulls empty cells to 0");
    flags.option("--resident-bytes", reading_.resident_bytes,
                 "Memory for the corpus; the rest streams from a temporary file");
  }

  Report run(Job& job) override {
    refuse_unused_flags(job);
    Context& context = job.context();
    reading_.threads = job.threads();
    const Corpus corpus = read_corpus({paths_.begin(), paths_.end()}, reading_);
    job.warn(corpus.warnings());
    const std::vector<float> weights =
        Inputs().weights(job, weights_path_, corpus.sentences(), "the corpus");
    options_.weights = weights;
    options_.seed = job.seed();

    const auto start = std::chrono::steady_clock::now();
    const Trained trained = train(context, corpus);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    job.warn(trained.warnings);
    const VectorFormat format = binary_ ? VectorFormat::binary : VectorFormat::text;
    write_word_vectors(output_, trained.vectors.words, format);
    if (!contexts_path_.empty())
      write_word_vectors(contexts_path_, trained.vectors.contexts, format);

    const int passes = method_ == Method::skipgram ? trained.iterations : 1;
    Report options = {
        {"size", options_.size}, {"window", options_.window}, {"seed", options_.seed}};
    options.update(trained.choices);
    return {{"words", corpus.words().size()},
            {"tokens", corpus.tokens()},
            {"sentences", corpus.sentences()},
            {"method", name_of(method_names, method_)},
            {"iterations", trained.iterations},
            {"objective", trained.objective},
            {"words_per_second",
             std::llround(static_cast<double>(corpus.tokens()) * passes / elapsed.count())},
            {"options", options},
            {"output", output_}};
  }

 private:
  void refuse_unused_flags(const Job& job) const {
    const std::string reason = "does not apply to --method " + name_of(method_names, method_);
    if (method_ == Method::softmax) job.refuse({"--negative", "--noise", "--concurrency"}, reason);
    if (method_ == Method::pmi) job.refuse({"--rate", "--tied", "--concurrency"}, reason);
    if (method_ != Method::pmi) job.refuse({"--l2", "--alpha"}, reason);
    if (method_ != Method::counts) job.refuse({"--draws"}, reason);
  }

  /// Fills in the options whose defaults differ by method, if they were given.
  template <class Options>
  Options completed(Options options) const {
    options.size = options_.size;
    options.seed = options_.seed;
    options.iterations = iterations_.value_or(options.iterations);
    if constexpr (requires { options.rate; }) options.rate = rate_.value_or(options.rate);
    return options;
  }

  Trained train(Context& context, const Corpus& corpus) const {
    const SkipGramOptions& given = options_;
    if (method_ == Method::skipgram) return fit_skipgram(context, corpus, completed(given));
    const SparseMatrix counts = count_cooccurrences(
        context, corpus, {given.window, given.sample, given.weights, given.seed});
    if (method_ == Method::softmax) {
      return fit_softmax(context, corpus.words(), counts,
                         completed<SoftmaxOptions>({.tied = given.tied}));
    }
    if (method_ == Method::pmi) {
      return fit_pmi(
          context, corpus.words(), counts,
          completed<PmiOptions>(
              {.negative = given.negative, .noise = given.noise, .l2 = l2_, .alpha = alpha_}));
    }
    return fit_count_sgd(context, corpus.words(), counts,
                         completed<CountSgdOptions>({.negative = given.negative,
                                                     .noise = given.noise,
                                                     .tied = given.tied,
                                                     .concurrency = given.concurrency,
                                                     .draws = draws_}));
  }

  std::vector<std::string> paths_;
  std::string output_;
  std::string contexts_path_;
  std::string weights_path_;
  bool binary_ = false;
  Method method_ = Method::skipgram;
  CorpusOptions reading_;
  SkipGramOptions options_;
  std::optional<int> iterations_;
  std::optional<float> rate_;
  std::optional<std::int64_t> draws_;
  float l2_ = PmiOptions().l2;
  float alpha_ = PmiOptions().alpha;
};

}  // namespace

CommandEntry embed_command() {
  return {"embed", "Train word vectors on text", "tare embed corpus.txt.gz --size 100 -o words.vec",
          std::make_shared<Embed>()};
}

}  // namespace tare::cli
