#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tare/weigh.hpp"

#include "inputs.hpp"
#include "rule_flags.hpp"

namespace tare::cli {

/// The flags of a `WeighOptions`, and the files that they describe.
class WeighFlags {
 public:
  /// `options` must outlive this object. `renamed` is as for `Flags::add`. Call it last.
  void declare(Flags& flags, WeighOptions& options, std::map<std::string, std::string> renamed);
  void declare_margins(Flags& flags);
  /// Opens the files, and completes the options. `target_path` may be empty. `more_text` are
  /// further columns to read as text.
  void open(Job& job, const std::string& source_path, const std::string& target_path,
            std::vector<std::string> more_text = {});
  /// Writes a weight for each source row, after its id if --id was given; with `sides`, a column
  /// for each side too.
  void write(Job& job, const std::string& path, const LogWeights& weights, bool sides) const;
  /// The column of --id, or null.
  const Column* ids() const { return id_.empty() ? nullptr : &source->table().at(id_); }

  /// Calls `call` with the target, with the margins, or with nothing.
  template <class Call>
  auto toward(const Call& call) const {
    return target ? call(*target) : margins ? call(*margins) : call();
  }

  Inputs inputs;
  std::optional<Dataset> source;
  std::optional<Dataset> target;
  std::optional<std::vector<Margin>> margins;

 private:
  Flags* flags_ = nullptr;
  WeighOptions* options_ = nullptr;
  RuleFlags rule_;
  std::string edges_;
  std::string id_;
  std::string margins_path_;
};

/// Reads the value of --edges.
std::map<std::string, std::vector<double>> parse_edges(const std::string& text);

}  // namespace tare::cli
