#include <chrono>
#include <cmath>

#include "tare/embeddings.hpp"

#include "commands.hpp"
#include "flag_groups.hpp"
#include "results.hpp"

namespace tare::cli {

void embed_command(Job& job) {
  const auto& paths = job.inputs(
      "CORPUS", "Text with a sentence on each line; plain, gzip, or - for standard input");
  const auto& output = job.main_output("Where to write the vectors, in word2vec's format");
  const bool& binary = job.flag("--binary", "Write the binary format in place of text");
  const auto& contexts = job.output("--contexts", "Where to write the context vectors");
  const auto& weights = job.input("--weights", "One weight for each line of the corpus");
  EmbedOptions options;
  CorpusOptions reading;
  job.add(fields(options) + fields(reading), {{"threads", ""}});
  job.run(Runs::alone, [&] {
    Context& context = job.context();
    reading.threads = job.threads();
    const Corpus corpus = read_corpus({paths.begin(), paths.end()}, reading);
    job.warn(corpus.warnings());
    options.weights = read_row_weights(job, weights, corpus.sentences(), "the corpus").weights;

    const auto start = std::chrono::steady_clock::now();
    auto [vectors, report] = embed(context, corpus, options);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    job.warn(report.warnings);
    const VectorFormat format = binary ? VectorFormat::binary : VectorFormat::text;
    write_word_vectors(output, vectors.words, format);
    if (!contexts.empty()) write_word_vectors(contexts, vectors.contexts, format);

    const int passes = options.method == EmbedMethod::skipgram ? report.iterations : 1;
    Report result{{"words", corpus.words().size()},
                  {"tokens", corpus.tokens()},
                  {"sentences", corpus.sentences()},
                  {"method", name_of(options.method)},
                  {"iterations", report.iterations},
                  {"objective", report.objective},
                  {"words_per_second",
                   std::llround(static_cast<double>(corpus.tokens()) * passes / elapsed.count())},
                  {"options", report_of(fields(report.options))}};
    if (!report.chosen.empty()) result["chosen"] = as_flags(fields(report.options), report.chosen);
    result["output"] = output;
    return result;
  });
}

}  // namespace tare::cli
