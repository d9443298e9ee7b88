#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tare/io.hpp"
#include "tare/shares.hpp"

#include "flags.hpp"
#include "inputs.hpp"
#include "job.hpp"

namespace tare::cli {

/// This process's share of one file, read as a table or as a rating log on first use.
class Sample {
 public:
  Sample(Context& context, std::string path, DataFile file)
      : context_(context), path_(std::move(path)), file_(std::move(file)) {}

  Context& context() const { return context_; }
  const std::string& path() const { return path_; }
  bool is_rating_log() const { return file_.is_rating_log(); }
  /// Both throw `InvalidInput` if the file has no rows.
  const Table& table();
  const RatingLog& log();
  /// Whether the log has values, in any share.
  bool is_rated() { return !in_every_share(log().values.empty()); }
  /// Where the share lies in the file, once it is read.
  const SharePlace& place() const { return place_; }
  /// Throws `InvalidInput`, naming the file, if there is no such column.
  const Column& column(const std::string& name);
  /// A column of weights; none if `name` is empty.
  std::vector<float> weights(const std::string& name);

  /// Whether the file's cells are levels or whole numbers, and no two are equal.
  bool all_distinct(const Column& cells) const;
  /// Whether the file's cells are 0, 1, 2, ... or 1, 2, 3, ...
  bool counts_rows(const Column& cells) const;

 private:
  void locate(std::int64_t rows);
  bool in_every_share(bool holds) const { return locate_share(context_, holds ? 0 : 1).total == 0; }

  Context& context_;
  std::string path_;
  DataFile file_;
  std::optional<Table> table_;
  std::optional<RatingLog> log_;
  SharePlace place_;
};

/// The source and the target of a weighting, and the flags that say which column is what.
class Samples {
 public:
  void declare(Flags& flags);
  /// Loads the files. `target_path` may be empty. `more_text` are further columns to read as text.
  void open(Job& job, const Inputs& inputs, const std::string& source_path,
            const std::string& target_path, const std::vector<std::string>& more_text = {});

  Sample& source() { return *source_; }
  bool has_target() const { return target_.has_value(); }
  /// Throws `InvalidInput` if there is none.
  Sample& target();
  /// Whether to weigh by rating coordinates: if they were named, or the source is a rating log and
  /// no columns were.
  bool are_logs(const Job& job) const;
  /// The columns to weigh by: those named, or else all that both tables have but row ids, weights
  /// and the outcome. Says which, once.
  const std::vector<std::string>& columns(Job& job);
  struct Shared {
    std::vector<std::string> usable;
    std::vector<std::string> row_ids;
    std::vector<std::string> unpaired;  ///< The source's columns that the target lacks.
  };
  /// The columns that both tables have, less weights and the outcome.
  Shared shared_columns();
  /// The columns named by --columns; empty if it was not given.
  const std::vector<std::string>& named_columns() const { return named_columns_; }
  /// Writes a weight for each source row, after its id if --id was given.
  void write_weights(const std::string& path, View<float> weights);
  void write_weights(const std::string& path, const LogWeights& weights);

  std::vector<std::string> categorical;
  std::string id_column;
  std::string outcome_column;  ///< Its flag is the business of the command.
  std::vector<float> base_weights;
  std::vector<float> target_weights;

 private:
  std::vector<std::string> default_columns(Job& job);

  std::vector<std::string> named_columns_;
  std::vector<std::string> columns_;
  std::string base_column_;
  std::string target_column_;
  std::optional<Sample> source_;
  std::optional<Sample> target_;
};

}  // namespace tare::cli
