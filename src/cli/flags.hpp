#pragma once

// A typed front for CLI11, whose header is too slow to compile in every command.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tare/error.hpp"
#include "tare/fields.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace tare::cli {

using Words = std::vector<std::string>;

/// Other flags for some fields, or none with "".
using Renamed = std::map<std::string, std::string>;

/// As `usual`, a positional argument is required and a flag is not.
enum class Need { usual, optional, required };

/// What a function that declares a group of flags returns: it reads them, once they are parsed.
template <class Result>
using Later = std::function<Result()>;

/// The command line. A name with no dash, such as "TRAIN", is positional. A declaration returns the
/// place that parsing fills in, which lasts as long as this object.
class Flags {
 public:
  Flags(int argc, char** argv);

  /// `name` is one word, or a group and a word, as in "fit mf". Returns whether the arguments name
  /// it; the flags that are then declared are its own.
  bool add_command(const std::string& name, const std::string& summary, const std::string& example);
  /// The value of a flag before parsing, for one that decides which other flags there are.
  std::string peek(const std::string& name) const;
  /// Puts the flags that follow under a heading in the help.
  void heading(const std::string& title) { heading_ = title; }

  /// Declares a flag for each field, with its present value as the default, and returns their
  /// names. A bool that is true is --no-NAME. The field `seed` follows the common --seed.
  Words add(const Fields& table, const Renamed& renamed = {});
  /// An argument that is the program's own, and in no table.
  template <class Value>
  Value& option(const std::string& name, const std::string& help, Value initial = {},
                Need need = Need::usual) {
    Value& value = keep(std::move(initial));
    add_value(Field(as_field(name), &value, help), name, need);
    return value;
  }
  /// A flag with no value.
  const bool& flag(const std::string& name, const std::string& help);
  const std::string& input(const std::string& name, const std::string& help,
                           Need need = Need::usual);
  /// One or more files, as the last positional argument.
  const Words& inputs(const std::string& name, const std::string& help);
  const std::string& output(const std::string& name, const std::string& help);
  /// -o, for a command that cannot do without it.
  const std::string& main_output(const std::string& help);
  /// Makes parsing refuse each of `names` without `needed`.
  void needs(const Words& names, const std::string& needed) { needs_.emplace_back(names, needed); }
  /// Holds a value for as long as this object lasts.
  template <class Value>
  Value& keep(Value value) {
    const auto kept = std::make_shared<Value>(std::move(value));
    kept_.push_back(kept);
    return *kept;
  }

  /// Returns false if the arguments ask for the help or the version, which it gives if it `prints`.
  bool parse(bool prints);
  std::string help() const;
  /// Whether the user gave the flag.
  bool given(const std::string& name) const;
  bool given_any(const Words& names) const;
  /// The names of the fields whose flags the user gave.
  Words given_fields() const;
  /// Throws `InvalidInput` for the first of `names` that was given, as in "--rate needs sgd".
  void refuse(const Words& names, std::string_view reason) const;

  /// Lets messages call a field that is in no table, such as an array, by this flag.
  void stands_for(const std::string& field, const std::string& name) { flag_of_[field] = name; }
  /// A message of the library's, with flags in place of the fields that it names.
  std::string in_flags(std::string_view message) const;

 protected:
  /// Refuses an output that is also an input or another output, or whose folder is missing, before
  /// any work is done.
  void check_paths() const;

  std::string command_name;
  Fields seed_fields;

 private:
  void add_switch(const Field& field, const std::string& name);
  void add_value(const Field& field, const std::string& name, Need need);
  /// Lets messages call `name` by its words, as a field, and returns those.
  std::string as_field(const std::string& name);
  const std::string* add_path(const std::string& name, const std::string& help, Need need);

  std::shared_ptr<CLI::App> program_;
  CLI::App* command_;
  Words arguments_;
  std::string heading_ = "Options";
  std::map<std::string, std::string> flag_of_;   ///< By `field`, and for a bool by `field=value`.
  std::map<std::string, std::string> declared_;  ///< Each field's own flag.
  std::vector<std::pair<Words, std::string>> needs_;
  std::vector<const std::string*> inputs_;
  std::vector<const std::string*> outputs_;
  std::vector<std::shared_ptr<void>> kept_;
};

/// The words of a field's flag, with `separator` between them: `max_weight` is max-weight, and
/// `users.map.gamma` is user-gamma.
std::string words_of(std::string field, char separator = '-');

/// The fields that are nested in `member`, or by default those that are not nested.
Fields fields_in(Fields table, std::string_view member = "");

}  // namespace tare::cli
