#pragma once

// Negative sampling by SGD, whether the pairs come from text or from counts.

#include <string>
#include <vector>

#include "models/embeddings/tables.hpp"
#include "skipgram/skipgram.hpp"

namespace tare::detail {

/// Walker's table for drawing words by their `shares` in constant time, built as by Vose (1991).
std::vector<kernels::AliasSlot> alias_table(const std::vector<double>& shares);

/// How often each row of the tables is written.
struct Traffic {
  std::vector<double> inputs;   ///< In proportion to each word's turns as an input.
  std::vector<double> centres;  ///< Likewise, as the centre of a window.
  std::vector<double> noise;    ///< Each word's chance as a negative.
  double pairs_per_window = 1;
};

/// The most windows that can be in flight before stale reads harm the training.
Index stable_concurrency(const Traffic& traffic, const SkipGramOptions& options);

class NegativeSampling {
 public:
  /// Uses the options that text and counts have in common.
  NegativeSampling(Queue& queue, const Traffic& traffic, const SkipGramOptions& options);

  Index concurrency() const { return common_.concurrency; }

  /// An operation that lacks only its text and how to read it. `begin` and `end` are the shares of
  /// the whole training that are done before and after it.
  kernels::TrainWindows operation(double begin, double end);

  /// Ends an iteration: waits, and throws `Diverged` if need be.
  void check();

  /// Throws `InvalidInput` if there never was a pair to train on.
  template <class Options>
  Fitted<Embeddings, Options> finish(const Ids& ids, const Options& used) const {
    const std::vector<std::string> notes = warnings();
    return {download_embeddings(queue_, ids, tables_.words, tables_.contexts),
            {{.iterations = used.iterations, .objective = loss_.value(), .warnings = notes}, used}};
  }

 private:
  std::vector<std::string> warnings() const;

  Queue& queue_;
  float rate_;
  Tables tables_;
  Buffer<kernels::AliasSlot> noise_;
  Buffer<kernels::LossTotals> totals_;
  kernels::TrainWindows common_;
  std::uint64_t operations_ = 0;
  std::optional<double> loss_;  // Of a pair, in the last iteration that had any.
};

}  // namespace tare::detail
