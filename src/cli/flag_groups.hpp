#pragma once

// The groups of flags that several commands share, and the reading of the files that they name.

#include "tare/estimate.hpp"
#include "tare/fit.hpp"
#include "tare/graph.hpp"
#include "tare/model.hpp"

#include "job.hpp"

namespace tare::cli {

/// The flags that describe input files. The readers below follow them, and warn through the job.
void declare_reading(Job& job);

/// The flags as options, for a file of which every process reads all.
ReadOptions whole_file(Job& job, const std::string& path);

/// This process's share. `more` may add `text_columns`, `ignore_values` or `may_be_empty`.
DataFile open_share(Job& job, const std::string& path, const ReadOptions& more = {});

/// A log, which must have rows and a value column if it is `rated`.
RatingLog read_log(Job& job, const std::string& path, bool rated = false);

/// One weight for each of the `rows` rows of the file `rows_path`; none if `path` is empty. With
/// `sides`, also the file's columns for the sides of a factorization.
LogWeights read_row_weights(Job& job, const std::string& path, std::int64_t rows,
                            const std::string& rows_path, bool sides = false);

/// The flags that shape a factorization, for a command that trains one without saving it.
void declare_factors(Job& job, const Fields& table);

/// --edges, with an example of it for the help.
Later<std::map<std::string, std::vector<double>>> declare_edges(Job& job,
                                                                const std::string& example);

/// These two are unset unless one of their flags is given. Those of a matching that a model may
/// have too start with --match-.
Later<std::optional<TargetMatching>> declare_matching(Job& job);
Later<std::optional<LogWeighting>> declare_rule(Job& job);

/// --user-graph and --item-graph. Reading points `users` and `items` at them.
Later<void> declare_graphs(Job& job, const Graph*& users, const Graph*& items);

/// The same with the flags of the penalty, or none for a model that takes no graphs.
template <class Options>
Later<void> declare_graphs(Job& job, Options& options) {
  Later<void> read = [] {};
  if constexpr (requires { options.graph; }) {
    read = declare_graphs(job, options.graph.users, options.graph.items);
    job.add(fields_in(fields(options), "graph"));
  }
  return read;
}

/// The files of a weighing.
struct WeighFiles {
  /// Calls `call` with the target, with the margins, or with nothing.
  template <class Call>
  auto toward(const Call& call) const {
    return target ? call(*target) : margins ? call(*margins) : call();
  }
  /// Writes a weight for each source row, after any id; with `sides`, a column for each side too.
  void write(Job& job, const std::string& path, const LogWeights& weights, bool sides) const;

  Dataset source;
  std::optional<Dataset> target;
  std::optional<std::vector<Margin>> margins;
  const Column* ids = nullptr;  ///< The source's column that --id names.
};

/// Opens the files, of which the last two may be "", and completes the options. `more_text` are
/// further columns of the source to read as text.
using WeighOpener = std::function<WeighFiles(const std::string& source, const std::string& target,
                                             const std::string& margins, Words more_text)>;

/// The flags of `options`, and those that describe input files.
WeighOpener declare_weighing(Job& job, WeighOptions& options, Renamed renamed = {});

const std::string& declare_margins(Job& job);

/// The flags of `options` but for its `weighing`. Returns their names.
Words declare_estimates(Job& job, EstimateOptions& options, Renamed renamed = {});

inline constexpr char kModelHelp[] = "A model that 'tare fit' wrote";
inline constexpr char kModelOrWordsHelp[] = "A model that 'tare fit' wrote, or word vectors";

/// As flags call it.
inline std::string side_name(ModelSide side) { return side == ModelSide::users ? "user" : "item"; }

/// The help of --user-features or --item-features.
inline std::string table_help(ModelSide side) {
  return "A table with a row for each " + side_name(side) + ": an id, numbers and categories";
}

/// --user-features and --user-id-column, or those for items, for a model that is trained already.
struct FeatureFile {
  FeatureFile(Job& job, ModelSide of, const std::string& help, const std::string& id_help);
  /// Unset if no file was given.
  std::optional<SideFeatures> read(Job& job, const Model& model) const;

  ModelSide side;
  const std::string& path;
  const std::string& id_column;
};

/// Those of both sides, and then the flags that describe input files.
std::vector<FeatureFile> declare_features(Job& job);

/// `model` with those files. If `optional`, only with those that it has a use for.
Model with_features(Job& job, Model model, const std::vector<FeatureFile>& files,
                    bool optional = false);

/// The ids that a result may hold.
Later<Filter> declare_filter(Job& job, bool for_each_user = true);

}  // namespace tare::cli
