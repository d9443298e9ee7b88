// The job `embed`: one set of options for every trainer of embeddings.

#include <algorithm>
#include <utility>

#include "tare/embeddings.hpp"

#include "core/checks.hpp"

namespace tare {
namespace {

/// Sets each field of `to` whose namesake in `from` is set.
void copy_settings(const Fields& from, const Fields& to) {
  for (const Field& field : to) {
    const auto source = std::ranges::find(from, field.name, &Field::name);
    if (source != from.end() && !source->text().empty()) field.set(source->get());
  }
}

/// Calls `train` with the settings of `used`, as the trainer's own options.
template <class Options, class Train>
Fitted<Embeddings, EmbedOptions> embed_by(EmbedOptions used, const Train& train) {
  Options own;
  CooccurrenceOptions counting{.sample = used.sample, .weights = used.weights};
  const Fields taken = fields(own) + fields(counting);
  for (const std::string& name : changed_fields(used)) {
    detail::require(name == "method" || std::ranges::count(taken, name, &Field::name) > 0,
                    "`{}` does not apply to `method={}`", name, name_of(used.method));
  }
  copy_settings(fields(used), taken);
  auto [model, report] = train(own, counting);
  copy_settings(fields(report.options), fields(used));
  used.weights = {};
  return {std::move(model), {static_cast<FitSummary&&>(report), used}};
}

template <class Options>
Fitted<Embeddings, EmbedOptions> embed_counts(
    Context& context, const Corpus& corpus, const EmbedOptions& options,
    Fitted<Embeddings, Options> (*fit)(Context&, const Ids&, const SparseView&, const Options&)) {
  return embed_by<Options>(options, [&](const Options& own, const CooccurrenceOptions& counting) {
    return fit(context, corpus.words(), count_cooccurrences(context, corpus, counting), own);
  });
}

}  // namespace

Fitted<Embeddings, EmbedOptions> embed(Context& context, const Corpus& corpus,
                                       const EmbedOptions& options) {
  check_fields(options);
  switch (options.method) {
    case EmbedMethod::counts:
      return embed_counts(context, corpus, options, fit_count_sgd);
    case EmbedMethod::softmax:
      return embed_counts(context, corpus, options, fit_softmax);
    case EmbedMethod::pmi:
      return embed_counts(context, corpus, options, fit_pmi);
    case EmbedMethod::skipgram:
      break;
  }
  return embed_by<SkipGramOptions>(options, [&](SkipGramOptions own, const auto& /*counting*/) {
    own.weights = options.weights;
    return fit_skipgram(context, corpus, own);
  });
}

}  // namespace tare
