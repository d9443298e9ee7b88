#pragma once

// Data frames in and out, through Arrow's C stream interface, which needs no library. A `DataFile`
// (tare/io.hpp) reads a stream. docs/formats.md has the rules for each type of column.

#include <filesystem>
#include <string>
#include <vector>

#include "tare/export.hpp"
#include "tare/graph.hpp"
#include "tare/io.hpp"
#include "tare/weigh.hpp"

namespace TARE_API tare {

/// As the functions that take a path, under the file's own options.
Graph read_graph(const DataFile& file, Direction direction = Direction::directed);
std::vector<Margin> read_margins(const DataFile& file);
SideFeatures read_side_features(const DataFile& file, const SideFeatureOptions& options = {},
                                const FeatureEncoder* encoder = nullptr);

/// Throws `InvalidInput`, with the way to get Arrow, if a writer would need it for a file of this
/// name and it is missing. So a job can fail before its work, and not after.
void check_output_format(const std::filesystem::path& path);

/// Fills `out` with a stream of the table's rows, which the caller must release. Numbers are
/// float64, text is large_string (large_binary unless it is UTF-8), and a missing cell is null.
/// A text column in `integer_columns` is int64, or else uint64, if all its levels are such numbers.
/// Throws `InvalidInput` for a malformed table.
void to_arrow(Table table, ArrowArrayStream* out,
              const std::vector<std::string>& integer_columns = {});

/// Likewise for a log. The columns are user, item, rating (float32) and time (a timestamp in UTC),
/// less those that it lacks.
void to_arrow(RatingLog log, ArrowArrayStream* out,
              const std::vector<std::string>& integer_columns = {});

}  // namespace tare
