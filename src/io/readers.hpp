#pragma once

// The readers behind DataFile.

#include "tare/io.hpp"
#include "tare/word_vectors.hpp"

#include "io/log_columns.hpp"

namespace tare::detail {

// Of separated cells.

/// Edges are read as a log.
RatingLog parse_log(const FileText& text, Kind kind);
Table parse_table(const FileText& text);
/// A side that the file lacks is empty.
std::array<std::vector<float>, 3> parse_weights(const FileText& text);
Ids parse_ids(const FileText& text);
/// Respells an id such as 7.0 as 7, so that files agree. Refuses a column that has both.
Ids with_whole_numbers(Ids ids, std::string_view file, std::string_view column);

struct Split {
  std::vector<std::uint8_t> held_out;
  std::array<std::filesystem::path, 2> paths;  ///< Of the kept rows, and of the held-out ones.
};
void write_split(const FileText& text, const Split& split);

// Of the formats that fill a table themselves. Every process gets all of its rows. A number
// column may also have `codes` and `levels`, where its doubles would not give its text back.

using FillTable = Table (*)(const FileText&);

bool is_npy(const FileText& bytes);
Table fill_from_npy(const FileText& bytes);
bool is_matrix_market(const FileText& text);
/// A coordinate matrix has the columns of a log.
Table fill_from_matrix_market(const FileText& text);
bool is_netflix(const FileText& text);
Table fill_from_netflix(const FileText& text);
bool is_arff(const FileText& text);
Table fill_from_arff(const FileText& text);

// From such a table. These three return this process's share.

RatingLog log_of(const FileText& text, Table table, Kind kind);
Table table_of(const FileText& text, Table table);
std::vector<float> weights_of(const FileText& text, const Table& table);
Ids ids_of(const FileText& text, Table table);
Layout layout_of(const Table& table, Kind kind);
void write_split(const FileText& text, const Table& table, const Split& split);

/// A file's rows as edges, under the rules of any format.
RatingLog read_edges(const std::filesystem::path& path, const ReadOptions& options);

bool looks_like_libsvm(const FileText& text);
LibsvmRows parse_libsvm(const FileText& text);
/// By `ReadOptions::label_column`.
LibsvmRows libsvm_of(const FileText& text, const Table& table);
MultilabelRows parse_multilabel(const FileText& text);
WordVectors parse_word_vectors(const FileText& file);

}  // namespace tare::detail
