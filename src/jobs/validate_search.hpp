#pragma once

#include "tare/verdict.hpp"

#include "jobs/weigh_request.hpp"

namespace tare::detail {

/// The weightings to try: those that the settings fix, and a search over what they leave open.
/// `shift` bins the request's rows. The candidates borrow the request.
Candidates candidates_for(const WeighRequest& request, const VerdictOptions& options,
                          const Coordinates& shift, const Learner& learner);

}  // namespace tare::detail
