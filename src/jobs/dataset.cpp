#include "tare/dataset.hpp"

#include <optional>

#include "core/checks.hpp"

namespace tare {

struct Dataset::State {
  std::optional<DataFile> file;
  std::optional<Table> own_table;
  const Table* table = nullptr;
  std::optional<RatingsView> log;
};

Dataset::Dataset(const Table& table) : state_(std::make_shared<State>()) { state_->table = &table; }

Dataset::Dataset(Table&& table) : state_(std::make_shared<State>()) {
  state_->table = &state_->own_table.emplace(std::move(table));
}

Dataset::Dataset(RatingsView log) : state_(std::make_shared<State>()) {
  state_->log = std::move(log);
}

Dataset::Dataset(DataFile file) : state_(std::make_shared<State>()) {
  state_->file = std::move(file);
}

bool Dataset::is_log() const {
  return state_->file ? state_->file->is_rating_log() : state_->log.has_value();
}

const Table& Dataset::table() const {
  if (state_->table != nullptr) return *state_->table;
  detail::require(state_->file.has_value(), "this needs a table, and was given a rating log");
  state_->table = &state_->own_table.emplace(state_->file->table());
  return *state_->table;
}

const RatingsView& Dataset::log() const {
  if (state_->log) return *state_->log;
  detail::require(state_->file.has_value(), "this needs a rating log, and was given a table");
  return state_->log.emplace(state_->file->ratings());
}

}  // namespace tare
