#pragma once

// What the trainers of embeddings share.

#include <cstdint>
#include <string>
#include <vector>

#include "tare/embeddings.hpp"

#include "core/device.hpp"

namespace tare::detail {

/// The step size once `progress`, from 0 to 1, of the training is done.
float decayed_rate(float first_rate, double progress);

/// Each word's chance under `noise`.
std::vector<double> noise_shares(const std::vector<double>& counts, Noise noise);

/// The two tables in one array, with rows padded for the kernels. Words start small and random, and
/// untied contexts at zero.
struct Tables {
  Tables(Queue& queue, Index rows, int size, bool tied, std::uint64_t seed);

  Buffer<float> storage;
  MatrixSpan<float> words;
  MatrixSpan<float> contexts;
};

/// Throws `Diverged` unless the loss and all the parameters are finite.
void require_stable(Queue& queue, Span<const float> parameters, double loss);

/// A warning if training ended worse than it began, and otherwise none.
std::vector<std::string> warn_if_loss_rose(double untrained, double trained);

/// Tables that are one on the device are one on the host.
Embeddings download_embeddings(Queue& queue, const Ids& ids, MatrixSpan<const float> words,
                               MatrixSpan<const float> contexts);

}  // namespace tare::detail
