#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tare/io.hpp"

#include "flags.hpp"
#include "job.hpp"

namespace tare::cli {

/// Reads a command's files under the flags that describe them. Warnings go to the job.
class Inputs {
 public:
  /// Declares the flags under a heading of their own, so call it last.
  void declare(Flags& flags);
  /// The flags as options, for a file of which every process reads all.
  ReadOptions whole(Job& job, const std::string& path) const;

  /// For a file whose kind decides how it is read, and for libsvm. `job` must outlive the result.
  DataFile open(Job& job, const std::string& path,
                const std::vector<std::string>& text_columns = {},
                bool ignore_values = false) const;
  RatingLog ratings(Job& job, const std::string& path) const;
  /// A log that must have rows and a value column.
  RatingLog rated(Job& job, const std::string& path) const;
  /// A log without its values, which may be missing: rows to predict.
  RatingLog pairs(Job& job, const std::string& path) const;
  /// libsvm rows that must have labels.
  LibsvmRows labelled(Job& job, const std::string& path) const;
  /// One weight for each of the `rows` rows of the file `rows_path`; none if `path` is empty.
  std::vector<float> weights(Job& job, const std::string& path, std::int64_t rows,
                             const std::string& rows_path) const;
  /// Likewise, with the file's columns for the sides of a factorization.
  LogWeights log_weights(Job& job, const std::string& path, std::int64_t rows,
                         const std::string& rows_path) const;
  /// A list of ids. Of the flags, only --encoding and --literal-na apply to it.
  std::vector<std::string> ids(const Job& job, const std::string& path) const;

  DateOrder date_order() const { return given_.date_order; }

 private:
  ReadOptions given_;
};

}  // namespace tare::cli
