#pragma once

#include <memory>
#include <utility>

#include "tare/export.hpp"
#include "tare/io.hpp"
#include "tare/ratings.hpp"
#include "tare/table.hpp"

namespace TARE_API tare {

/// The rows that `weigh` and `validate` take: a table, a rating log, or a file that can be read as
/// either. Like a `View`, it borrows a named table or log and takes over a temporary one. Under
/// several processes it is this one's share.
class Dataset {
 public:
  Dataset(const Table& table);
  Dataset(Table&& table);
  Dataset(const Table&& table) : Dataset(Table(table)) {}
  Dataset(RatingsView log);
  Dataset(const RatingLog& log) : Dataset(RatingsView(log)) {}
  Dataset(RatingLog&& log) : Dataset(RatingsView(std::move(log))) {}
  Dataset(const RatingLog&& log) : Dataset(RatingLog(log)) {}
  Dataset(const ResidentRatings& log) : Dataset(RatingsView(log)) {}
  /// The file is parsed on first use, which must not be on two threads at once.
  Dataset(DataFile file);

  /// Whether it was given as a log, or is a file whose header says so.
  bool is_log() const;
  /// These two throw `InvalidInput` if the rows were given in the other form.
  const Table& table() const;
  const RatingsView& log() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tare
