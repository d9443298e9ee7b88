#pragma once

// A typed front for CLI11, whose header is too slow to compile in every command.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "tare/error.hpp"
#include "tare/fields.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace tare::cli {

enum class Need { optional, required };

/// Declares one command's arguments. A name with no dash, such as "TRAIN", is positional. A
/// target's value when it is declared is the default that the help shows.
class Flags {
 public:
  Flags(CLI::App& app, const std::vector<std::string>& arguments)
      : app_(&app), arguments_(&arguments) {}

  /// The value of a flag before parsing, for one that decides which other flags there are.
  std::string peek(const std::string& name) const;

  /// The words of a field's flag, with `separator` between them: `max_weight` is max-weight, and
  /// `users.map.gamma` is user-gamma.
  static std::string words_of(std::string field, char separator = '-');

  /// Declares a flag for each field, and returns their names. A bool that is true by default is
  /// --no-NAME. `renamed` gives some fields other flags, or none with "". The field `seed` follows
  /// the common --seed.
  std::vector<std::string> add(const Fields& table,
                               const std::map<std::string, std::string>& renamed = {});
  /// Lets messages call a field that is in no table, such as an array, by this flag.
  void stands_for(const std::string& field, const std::string& flag) { flag_of_[field] = flag; }
  /// A message of the library's, with flags in place of the fields that it names.
  std::string in_flags(std::string_view message) const;
  /// Sets every field `seed`.
  void set_seed(std::uint64_t seed) const;

  /// An argument that is the program's own, and in no table.
  void option(const std::string& name, Field::Member target, const std::string& help,
              Need need = Need::optional);
  /// A flag with no value, which sets `target`.
  void flag(const std::string& name, bool& target, const std::string& help);
  void input(const std::string& name, std::string& path, const std::string& help,
             Need need = Need::required);
  /// One or more files, as the last positional argument.
  void inputs(const std::string& name, std::vector<std::string>& paths, const std::string& help);
  void output(const std::string& name, std::string& path, const std::string& help,
              Need need = Need::required);
  /// Puts the flags that follow under a heading in the help.
  void heading(const std::string& title) { heading_ = title; }

  /// Whether the user gave the flag. Valid after parsing.
  bool given(const std::string& name) const;
  /// The names of the fields whose flags the user gave.
  std::vector<std::string> given_fields() const;
  /// Refuses an output that is also an input or another output, or whose folder is missing, before
  /// any work is done.
  void check_paths() const;

 private:
  void add_switch(const Field& field, const std::string& name);
  void add_value(const Field& field, const std::string& name, Need need);
  /// Lets messages call `name` by its words, as a field, and returns those.
  std::string as_field(const std::string& name);
  void add_path(const std::string& name, std::string& path, const std::string& help, Need need);

  CLI::App* app_;
  const std::vector<std::string>* arguments_;
  std::string heading_ = "Options";
  std::map<std::string, std::string> flag_of_;  ///< By `field`, and for a bool by `field=value`.
  Fields seeds_;
  std::map<std::string, std::string> declared_;  ///< Each field's own flag.
  std::vector<const std::string*> inputs_;
  std::vector<const std::string*> outputs_;
};

}  // namespace tare::cli
