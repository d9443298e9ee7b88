#pragma once

// Rows that several processes hold between them. Each process has a share: a consecutive piece of
// the rows, in the order of the processes, which may be empty.
//
// Every call here is collective: all processes of the context make it, and if it throws on one it
// throws on all. With one process, the share is the whole.

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "tare/adapt.hpp"
#include "tare/context.hpp"
#include "tare/export.hpp"
#include "tare/ratings.hpp"
#include "tare/table.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Where a share lies among the rows of all processes.
struct SharePlace {
  std::int64_t first = 0;  ///< The rows before it.
  std::int64_t total = 0;  ///< The rows of all shares.
};

/// For a share of `rows` rows.
SharePlace locate_share(Context& context, std::int64_t rows);

/// Gives every share the ids of all, and renumbers its rows to match. Process 0's ids keep their
/// numbers, then come those that are new in process 1, and so on: the numbers that one process
/// would give the whole log. Readers do this themselves. Each distinct id is sent once to every
/// process. Throws `InvalidInput` for a row whose user or item has no id.
void unify_ids(Context& context, RatingLog& share);

/// As `unify_ids`, for the levels of each text column. Throws `InvalidInput` unless all shares,
/// even empty ones, have the same names and types of columns.
void unify_levels(Context& context, Table& share);

/// Moves values between the processes, keeping their order, so that this one has `rows` of them.
/// That lines up weights with a log, since a reader cuts each file by its own bytes. Throws
/// `InvalidInput` unless there are as many values as rows over all processes.
std::vector<float> reshare(Context& context, View<float> share, std::int64_t rows);

/// As in tare/io.hpp, for the rows of all shares. Process 0 writes them to its `path`, receiving a
/// few megabytes at a time. The shares of a table must have the same names and types of columns.
void write_table(Context& context, const std::filesystem::path& path, const Table& share);
void write_ratings(Context& context, const std::filesystem::path& path, const RatingLog& share);
void write_log_weights(Context& context, const std::filesystem::path& path,
                       const LogWeights& share);
void write_column(Context& context, const std::filesystem::path& path, std::string_view name,
                  View<float> share);

}  // namespace tare
