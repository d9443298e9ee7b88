#pragma once

// The loop that trains any model: progress, divergence, early stopping and checkpoints.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/device.hpp"

namespace tare::detail {

/// A model on the device, with the method that improves it.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Queues sweep `number`, counted from 0.
  virtual void sweep(int number) = 0;
  /// The arrays that hold all that the sweeps have learned. Restoring them restores the trainer.
  virtual std::vector<Span<float>> parameters() const = 0;
  /// How many of those, from the first, lie end to end over the processes. The others are the same
  /// on all.
  virtual std::size_t split_parameters() const { return 0; }
  /// Not finite if the scores overflow.
  virtual double objective_value() const = 0;
  /// Why the numbers may have stopped being finite, and what to do about it.
  virtual std::string divergence_cause() const;

  /// Throws `Diverged`.
  [[noreturn]] void diverge(int sweeps) const;
};

struct Checkpointing {
  std::filesystem::path path;  ///< Empty for no checkpoints.
  int every = 1;
  /// What a checkpoint must have been written for: the settings that shape the sweeps, each as
  /// `name=value`, and a fingerprint of the data. The starting parameters are compared as well.
  std::vector<std::string> settings;
  std::uint64_t data = 0;
};

struct Schedule {
  int sweeps = 0;
  /// If set, it is called after each sweep, and the trainer is left at the sweep of least error.
  std::function<double()> validation_error;
  int patience = 3;
  Checkpointing checkpoint;
  /// Off for the trials of tuning, which reports its own progress.
  bool report_progress = true;
  /// If set, it is asked after each sweep but the last, with the number done, whether to end there.
  std::function<bool(int)> ends;
};

struct Trained {
  int sweeps = 0;  ///< Those that the trainer's parameters have had.
  int resumed_iterations = 0;
  std::optional<double> validation_error;
  bool cut_short = false;  ///< By `Schedule::ends`.
};

/// Throws `Diverged` at the first sweep that leaves a parameter not finite, and `InvalidInput` for
/// a checkpoint of another run. Validation holds a second copy of the parameters. Collective.
Trained train(Context& context, Trainer& trainer, const Schedule& schedule);

}  // namespace tare::detail
