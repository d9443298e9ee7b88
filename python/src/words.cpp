// `embed`, and word vectors.

#include "tare/embeddings.hpp"

#include "bindings.hpp"

namespace bindings {
namespace {

Corpus corpus_of_files(nb::handle given, nb::handle settings) {
  const auto options = options_from<CorpusOptions>(settings);
  std::vector<Path> paths;
  for (const nb::handle path : given) paths.push_back(nb::cast<Path>(path));
  return unlocked([&] { return read_corpus(paths, options); });
}

Corpus corpus_of_tokens(nb::handle sentences, nb::handle settings) {
  const auto options = options_from<CorpusOptions>(settings);
  Ids words;
  std::vector<std::int32_t> tokens;
  std::vector<std::int64_t> offsets{0};
  for (const nb::handle sentence : sentences) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    for (const nb::handle token : sentence) tokens.push_back(words.add(id_text(token)));
    offsets.push_back(std::ssize(tokens));
  }
  return unlocked([&] { return make_corpus(words, tokens, offsets, options); });
}

nb::tuple run_embed(Context& context, const Corpus& corpus, nb::handle settings,
                    nb::handle weights) {
  auto options = options_from<EmbedOptions>(settings);
  options.weights = view_of<float>(weights);
  warn(corpus.warnings());
  auto [vectors, report] = unlocked([&] { return embed(context, corpus, options); });
  return nb::make_tuple(vectors.words, vectors.contexts,
                        fit_record(report, fields(report.options)));
}

void make_vectors(WordVectors* place, nb::handle words, nb::handle values) {
  new (place) WordVectors(distinct_ids(words, "the word"), view_of<float>(values).to_vector());
}

nb::list nearest(const WordVectors& vectors, Context& context, nb::handle like, nb::handle unlike,
                 std::int32_t count, char kind) {
  const std::vector<std::string> added = id_texts(like);
  const std::vector<std::string> taken = id_texts(unlike);
  return scored_list(unlocked([&] { return nearest_words(context, vectors, added, taken, count); }),
                     kind);
}

nb::tuple test_words(const WordVectors& vectors, Context& context, const Path& path,
                     bool analogies) {
  const WordTestScore found = unlocked([&] {
    return analogies ? evaluate_analogies(context, vectors, read_analogies(path))
                     : evaluate_word_pairs(context, vectors, read_word_pairs(path));
  });
  return nb::make_tuple(found.score, found.used, found.coverage);
}

}  // namespace

void bind_words(nb::module_& module) {
  module.attr("fields")["embed"] = describe<EmbedOptions>();
  module.attr("fields")["corpus"] = describe<CorpusOptions>();
  nb::class_<Corpus>(module, "Corpus")
      .def_static("of_files", corpus_of_files)
      .def_static("of_tokens", corpus_of_tokens);
  module.def("embed", run_embed, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<WordVectors>(module, "WordVectors")
      .def("__init__", make_vectors)
      .def("save",
           [](const WordVectors& vectors, const Path& path, bool binary) {
             const VectorFormat format = binary ? VectorFormat::binary : VectorFormat::text;
             run_unlocked([&] { write_word_vectors(path, vectors, format); });
           })
      .def_prop_ro("words", &WordVectors::words)
      .def("find", [](const WordVectors& vectors,
                      nb::handle word) { return vectors.words().find(id_text(word)); })
      .def("matrix",
           [](const WordVectors& vectors) {
             return array_object(vectors.matrix().values, vectors.dimensions());
           })
      .def("nearest", nearest)
      .def("test", test_words);
}

}  // namespace bindings
