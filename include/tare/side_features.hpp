#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tare/export.hpp"
#include "tare/features.hpp"
#include "tare/fields.hpp"
#include "tare/ids.hpp"
#include "tare/sparse.hpp"
#include "tare/table.hpp"

namespace TARE_API tare {

struct MultilabelRows;

/// What is known of each user, or of each item, apart from ratings: row i of `matrix` describes the
/// id at index i. Make one from a table, or fill in `ids` and `matrix` yourself.
struct SideFeatures {
  Ids ids;
  FeatureMatrix matrix;
  /// How a table became `matrix`; it has no columns if there was no table. Models store it.
  FeatureEncoder encoder;
  /// In place of `matrix`, for graphs and inductive completion.
  SparseMatrix sparse;

  bool is_sparse() const { return sparse.rows() > 0; }
};

/// The features of users or of items: none, dense or sparse, in host or GPU memory. With `ids`,
/// rows are joined to a log or a model by text id. Without, row i describes index i.
struct FeaturesView {
  FeaturesView() = default;
  FeaturesView(const MatrixView& rows, const Ids* row_ids = nullptr) : dense(rows), ids(row_ids) {}
  FeaturesView(const SparseView& rows, const Ids* row_ids = nullptr) : sparse(rows), ids(row_ids) {}
  FeaturesView(const SparseMatrix& rows, const Ids* row_ids = nullptr)
      : sparse(rows), ids(row_ids) {}
  FeaturesView(const SideFeatures& table) : ids(&table.ids), encoder(&table.encoder) {
    if (table.is_sparse()) {
      sparse = table.sparse;
    } else {
      dense = table.matrix;
    }
  }
  /// These take over a temporary.
  FeaturesView(SparseMatrix&& rows, const Ids* row_ids = nullptr)
      : sparse(std::move(rows)), ids(row_ids) {}
  FeaturesView(SideFeatures&& table) {
    const auto kept = std::make_shared<const SideFeatures>(std::move(table));
    *this = *kept;
    View<float>& values = dense ? dense->values : sparse->values;
    values = {values, kept};
  }

  bool empty() const { return !dense && !sparse; }

  std::optional<MatrixView> dense;
  std::optional<SparseView> sparse;
  const Ids* ids = nullptr;
  const FeatureEncoder* encoder = nullptr;  ///< Optional; a model stores it.
};

/// How a table of users or of items becomes features.
struct SideFeatureOptions {
  /// The column of ids, by name or number from 1. Read it as text (`ReadOptions::text_columns`), or
  /// else "007" has become "7". "1" passes over the row numbers of pandas and R, and "index" is
  /// those.
  std::string id_column = "1";
  /// By default, every other column is used.
  FeatureOptions features;
  /// What stands between several values in a text cell, which then give one feature each; "none"
  /// keeps cells whole. By default it is "|" in a column that has one, and ";" or "," if that
  /// leaves the column fewer levels.
  std::string value_separator;
};

inline Fields fields(SideFeatureOptions& options) {
  return Fields{Field("id_column", &options.id_column, "The column of ids, by name or number"),
                Field("value_separator", &options.value_separator,
                      "What stands between several values in a cell, or none")
                    .by_default("any of | ; and , that does")} +
         nested("features", fields(options.features));
}

/// Learns an encoding from a table with one row for each id, and applies it. With an empty
/// `id_column`, the rows are numbered from 0. A column of only 0 and 1 is never standardised. Takes
/// O(rows x features). Throws `InvalidInput` for an id that is missing or repeated, if no column
/// varies, and as `fit_encoder` does.
SideFeatures fit_side_features(const Table& table, const SideFeatureOptions& options = {});

/// Encodes new rows as a model's own were. Throws `InvalidInput` for an id that is missing or
/// repeated, for an encoder with no columns, and as `encode` does.
SideFeatures encode_side_features(const FeatureEncoder& encoder, const Table& table,
                                  const std::string& id_column = "1");

/// Sparse features from the rows of a libsvm file, each of which has its id for a label. Throws
/// `InvalidInput` for an id that is missing or repeated.
SideFeatures sparse_side_features(MultilabelRows rows);

}  // namespace tare
