#pragma once

// The readers behind DataFile.

#include "tare/io.hpp"
#include "tare/word_vectors.hpp"

#include "io/frame.hpp"
#include "io/log_columns.hpp"

namespace tare::detail {

// Of separated cells.

/// Edges are read as a log.
RatingLog parse_log(const FileText& text, Kind kind);
Table parse_table(const FileText& text);
/// A side that the file lacks is empty.
std::array<std::vector<float>, 3> parse_weights(const FileText& text);
Ids parse_ids(const FileText& text);
/// The number that an id such as 7.0 or 1e+05 stands for.
std::optional<Index> whole_number_of(std::string_view id);
/// Respells an id such as 7.0 as 7, so that files agree. Refuses a column that has both.
Ids with_whole_numbers(Ids ids, std::string_view file, std::string_view column);

struct Split {
  std::vector<std::uint8_t> held_out;
  std::array<std::filesystem::path, 2> paths;  ///< Of the kept rows, and of the held-out ones.
};
void write_split(const FileText& text, const Split& split);

// Of the formats that have typed columns, or fill a table themselves.

bool is_npy(const FileText& bytes);
/// It points into `bytes`.
DataFrame frame_of_npy(const FileText& bytes);
bool is_matrix_market(const FileText& text);
/// A coordinate matrix has the columns of a log.
Table fill_from_matrix_market(const FileText& text);
bool is_netflix(const FileText& text);
Table fill_from_netflix(const FileText& text);
bool is_arff(const FileText& text);
Table fill_from_arff(const FileText& text);

// From typed columns. The first three return this process's share.

RatingLog log_of(const FileText& text, const TypedFile& file, Kind kind);
/// With `as_numbers`, so is every column that can be, truth values and categories too.
Table table_of(const FileText& text, const TypedFile& file, bool as_numbers = false);
std::array<std::vector<float>, 3> weights_of(const FileText& text, const TypedFile& file);
Ids ids_of(const FileText& text, const TypedFile& file);
void write_split(const FileText& text, const TypedFile& file, const Split& split);

bool looks_like_libsvm(const FileText& text);
LibsvmRows parse_libsvm(const FileText& text);
/// By `ReadOptions::label_column`.
LibsvmRows libsvm_of(const FileText& text, Table table, const Ids& only);
MultilabelRows parse_multilabel(const FileText& text);
WordVectors parse_word_vectors(const FileText& file);

}  // namespace tare::detail
