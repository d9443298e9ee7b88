#pragma once

// The settings of mf, SVD++ and PU whose defaults scale with the data, and that tuning may pick.

#include "tare/mf.hpp"
#include "tare/pu.hpp"
#include "tare/svdpp.hpp"

#include "models/factorization/graph_terms.hpp"
#include "models/factorization/training_log.hpp"
#include "training/tuning.hpp"

namespace tare::detail {

/// The knobs borrow the arguments.
Knobs knobs_of(MfOptions& used, const TrainingLog& log, const GraphTerms& graphs);
Knobs knobs_of(SvdppOptions& used, const TrainingLog& log, const GraphTerms& graphs);
Knobs knobs_of(PuOptions& used, const TrainingLog& log, const GraphTerms& graphs);

}  // namespace tare::detail
