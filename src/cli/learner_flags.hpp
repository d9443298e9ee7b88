#pragma once

#include <string>

#include "tare/learner.hpp"

#include "graph_flags.hpp"
#include "weigh/samples.hpp"

namespace tare::cli {

/// `--learner`, with the flags of the learner that it names.
class LearnerFlags {
 public:
  void declare(Flags& flags);
  /// The learner for these samples, which must outlive it.
  Learner learner(Job& job, const Inputs& inputs, Samples& samples);
  /// The learner's name and its error's, valid after `learner`.
  std::string name() const;
  std::string error_name() const;
  bool trains_on_logs() const { return kind_ != Kind::ridge && kind_ != Kind::logistic; }

  std::string label;

 private:
  enum class Kind { automatic, mf, svdpp, pu, ridge, logistic };
  static const Names<Kind>& names();

  Learner for_logs(Job& job, const Inputs& inputs, const RatingLog& log, const RatingLog& recent);
  Learner for_tables(Job& job, Samples& samples);

  Kind kind_ = Kind::automatic;
  MfOptions mf_;
  SvdppOptions svdpp_;
  PuOptions pu_;
  GraphFlags graphs_;
  TableLearnerOptions table_;
  int count_ = 20;
};

}  // namespace tare::cli
