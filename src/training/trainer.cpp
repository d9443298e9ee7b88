#include "training/trainer.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "core/checks.hpp"
#include "data/entries.hpp"
#include "parallel/shared_sections.hpp"
#include "vector/vector.hpp"

namespace tare::detail {
namespace {

using Parameters = std::vector<Span<float>>;

struct State {
  int sweeps = 0;
  Parameters current;
  std::size_t split = 0;  // As `Trainer::split_parameters`.
  // Kept only under validation.
  int best_sweeps = 0;
  double best_error = std::numeric_limits<double>::infinity();
  std::vector<Buffer<float>> best;

  Parameters arrays() const {
    Parameters all = current;
    all.insert(all.end(), best.begin(), best.end());
    return all;
  }
  bool is_split(std::size_t array) const { return array % current.size() < split; }
};

// Only process 0 touches the file, so the others need not share its disk. The file does not show
// how many processes wrote it.
class Checkpoint {
 public:
  Checkpoint(Queue& queue, const Team& team, Checkpointing settings, const State& start)
      : queue_(queue), team_(team), settings_(std::move(settings)) {
    if (settings_.path.empty()) return;
    for (std::size_t i = 0; i < start.current.size(); ++i) {
      start_ = fingerprint_of(queue, start.current[i], start_, start.is_split(i) ? team : Team());
    }
  }

  void resume(State& state, int most_sweeps) const {
    if (settings_.path.empty()) return;
    std::optional<ModelReader> file;
    if (team_.leads()) open(file, state, most_sweeps);
    if (!team_.any(file.has_value())) return;
    state.sweeps = team_.gather_each(state.sweeps).front();
    state.best_sweeps = team_.gather_each(state.best_sweeps).front();
    state.best_error = team_.gather_each(state.best_error).front();
    for (std::size_t i = 0; const Span<float> array : state.arrays()) {
      get_shared<float>(team_, file ? &*file : nullptr, name_of_array(i), own_size(state, i, array),
                        [&](Index first, const std::vector<float>& values) {
                          upload(queue_, values, array.subspan(first, std::ssize(values)));
                        });
      if (state.is_split(i++)) continue;
      std::vector<Index> all_from_first(team_.count() + 1, array.size());
      all_from_first.front() = 0;
      team_.complete(queue_, array, all_from_first);
    }
  }

  void save_if_due(const State& state, bool last) const {
    if (settings_.path.empty() || (!last && state.sweeps % settings_.every != 0)) return;
    if (!team_.leads()) return put_arrays(state, nullptr);
    const OutsideOutputGroup at_once;
    ModelWriter file(settings_.path, kKind);
    file.put("settings", fmt::format("{}", fmt::join(settings_.settings, "\n")));
    file.put("fingerprints", fingerprints());
    file.put_value("sweeps", state.sweeps);
    file.put_value("best.sweeps", state.best_sweeps);
    file.put_value("best.error", state.best_error);
    put_arrays(state, &file);
    file.commit();
  }

 private:
  static constexpr std::string_view kKind = "checkpoint";

  static std::string name_of_array(std::size_t i) { return fmt::format("array.{}", i); }

  // Process 0 stands for all in an array that is not split.
  Index own_size(const State& state, std::size_t i, Span<float> array) const {
    return state.is_split(i) || team_.leads() ? array.size() : 0;
  }

  void put_arrays(const State& state, ModelWriter* file) const {
    for (std::size_t i = 0; const Span<float> array : state.arrays()) {
      put_shared<float>(
          team_, file, name_of_array(i), own_size(state, i, array),
          [&](Index first, Index count) { return download(queue_, array.subspan(first, count)); });
      ++i;
    }
  }

  // Reads all but the arrays, if there is a file.
  void open(std::optional<ModelReader>& opened, State& state, int most_sweeps) const {
    std::error_code unknown;
    if (!std::filesystem::exists(settings_.path, unknown)) {
      const AtomicFile trial(settings_.path);  // A bad path fails now, not sweeps later.
      return;
    }
    const ModelReader& file = opened.emplace(settings_.path);
    file.require_kind(kKind);
    require_same(file.has("settings"), "an earlier version of Tare");
    const auto prints = file.get<std::int64_t>("fingerprints", 2);
    require_same(prints[0] == fingerprints()[0], "other data or weights");
    require_same_settings(file.get_text("settings"));
    require_same(prints[1] == fingerprints()[1], "another warm start");
    state.sweeps = file.get_value<std::int32_t>("sweeps");
    state.best_sweeps = file.get_value<std::int32_t>("best.sweeps");
    state.best_error = file.get_value<double>("best.error");
    file.verify(state.best_sweeps >= 0 && state.best_sweeps <= state.sweeps, "sweeps");
    require_same(state.sweeps <= most_sweeps,
                 fmt::format("{} sweeps, which is more than {}", state.sweeps, most_sweeps));
  }

  void require_same_settings(const std::string& stored) const {
    std::istringstream lines(stored);
    for (std::string line; std::getline(lines, line);) {
      require_same(std::ranges::count(settings_.settings, line) > 0,
                   fmt::format("other options ({})", line));
    }
  }

  std::vector<std::int64_t> fingerprints() const {
    return {static_cast<std::int64_t>(settings_.data), static_cast<std::int64_t>(start_)};
  }

  void require_same(bool same, std::string_view other) const {
    require(same, "the checkpoint {} is from a run with {}; remove it to start again",
            settings_.path.string(), other);
  }

  Queue& queue_;
  Team team_;
  Checkpointing settings_;
  std::uint64_t start_ = 0;
};

// Waits for the device.
bool all_finite(Queue& queue, const Parameters& parameters) {
  return std::ranges::none_of(
      parameters, [&](Span<const float> array) { return find_not_finite(queue, array).found(); });
}

void keep_if_best(Queue& queue, State& state, double error) {
  if (state.best_sweeps > 0 && !(error < state.best_error)) return;
  state.best_sweeps = state.sweeps;
  state.best_error = error;
  for (std::size_t i = 0; i < state.best.size(); ++i) copy(queue, state.current[i], state.best[i]);
}

}  // namespace

std::string Trainer::divergence_cause() const {
  return "the values, weights or penalties are too extreme for single precision; rescale them";
}

void Trainer::diverge(int sweeps) const {
  throw Diverged(fmt::format("training diverged in sweep {}: {}", sweeps, divergence_cause()));
}

Trained train(Context& context, Trainer& trainer, const Schedule& schedule) {
  Queue& queue = queue_of(context);
  const bool validated = schedule.validation_error != nullptr;
  const Team team = team_of(context);
  State state{.current = trainer.parameters(), .split = trainer.split_parameters()};
  if (validated) {
    for (const Span<float> array : state.current) state.best.emplace_back(queue, array.size());
  }
  const Checkpoint checkpoint(queue, team, schedule.checkpoint, state);
  checkpoint.resume(state, schedule.sweeps);
  const int resumed_iterations = state.sweeps;

  const auto finished = [&] {
    return state.sweeps == schedule.sweeps ||
           (validated && state.sweeps - state.best_sweeps >= schedule.patience);
  };
  bool cut_short = false;
  while (!finished() && !cut_short) {
    trainer.sweep(state.sweeps++);
    if (team.any(!all_finite(queue, state.current))) trainer.diverge(state.sweeps);
    if (validated) keep_if_best(queue, state, schedule.validation_error());
    checkpoint.save_if_due(state, finished());
    if (schedule.report_progress) report(context, {"training", state.sweeps, schedule.sweeps});
    cut_short = schedule.ends && !finished() && schedule.ends(state.sweeps);
    if (cut_short) checkpoint.save_if_due(state, true);
  }

  if (!validated) return {state.sweeps, resumed_iterations, {}, cut_short};
  for (std::size_t i = 0; i < state.best.size(); ++i) copy(queue, state.best[i], state.current[i]);
  return {state.best_sweeps, resumed_iterations, state.best_error, cut_short};
}

}  // namespace tare::detail
