#pragma once

// The flags that the commands which use a model share.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tare/model.hpp"

#include "inputs.hpp"
#include "report.hpp"

namespace tare::cli {

/// MODEL, and the files that add to it. Each `declare` after the first starts a heading.
class ModelFlags {
 public:
  void declare_model(Flags& flags, const std::string& help = "A model that 'tare fit' wrote");
  void declare_new_rows(Flags& flags);
  /// Also declares `inputs`, so call it last.
  void declare_features(Flags& flags);

  /// With the feature files. If `optional`, only with those that it has a use for.
  Model with_features(Job& job, Model model, bool optional = false) const;
  Model load(Job& job) const { return with_features(job, load_model(path)); }
  /// With the new items folded in, and then, if there are any, with only the new users.
  FactorModel with_new_rows(Job& job, const Model& model) const;

  std::string path;
  Inputs inputs;

 private:
  struct SideFiles {
    ModelSide side;
    std::string name;
    std::string features;
    std::string id_column = "1";
    std::string log;
    std::string weights;
  };

  std::array<SideFiles, 2> sides_{{{ModelSide::items, "item"}, {ModelSide::users, "user"}}};
};

/// --user and --history.
class HistoryFlags {
 public:
  void declare(Flags& flags);
  bool given() const { return user_ || !entries_.empty(); }
  UserHistory read(const FactorModel& model) const;

 private:
  std::optional<std::string> user_;
  std::vector<std::string> entries_;
};

/// The ids that a result may hold.
class FilterFlags {
 public:
  void declare(Flags& flags, bool for_each_user = true);
  Filter read(Job& job, const Inputs& inputs) const;

 private:
  std::vector<std::string> allow_;
  std::vector<std::string> deny_;
  std::string allow_path_;
  std::string deny_path_;
  std::string pairs_path_;
};

/// Appends {id, score} for each entry.
void append_scored(Report& list, const std::vector<Scored>& entries);

/// Prints lists as the job's `items`, with their owners under `owner_key` unless that is null.
ListTaker list_printer(Job& job, const char* owner_key);

/// Also warns.
Report written_report(Job& job, const char* owners, const WrittenLists& written,
                      const std::string& path);

}  // namespace tare::cli
