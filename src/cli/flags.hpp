#pragma once

// A typed front for CLI11, whose header is too slow to compile in every command.

#include <charconv>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tare/error.hpp"
#include "tare/fields.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace tare::cli {

using tare::name_of;

template <class Enum>
std::string name_of(const Names<Enum>& names, Enum value) {
  for (const auto& [name, named] : names) {
    if (named == value) return std::string(name);
  }
  throw Error("an enum value has no name");
}

/// How a flag's type is read, and shown in the help. Lists are separated by commas.
template <class T>
struct FlagType {
  static std::string label() { return std::is_integral_v<T> ? "N" : "X"; }
  static std::string show(T value) { return fmt::format("{}", value); }
  static T parse(const std::string& text) {
    T value{};
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error == std::errc::result_out_of_range)
      throw InvalidInput("'" + text + "' is out of range");
    if (error != std::errc() || stop != end) {
      throw InvalidInput(fmt::format("'{}' is not a {}number", text,
                                     std::is_unsigned_v<T>   ? "non-negative whole "
                                     : std::is_integral_v<T> ? "whole "
                                                             : ""));
    }
    return value;
  }
};

template <>
struct FlagType<std::string> {
  static std::string label() { return "TEXT"; }
  static std::string show(const std::string& value) { return value; }
  static std::string parse(const std::string& text) { return text; }
};

template <class T>
struct FlagType<std::optional<T>> {
  static std::string label() { return FlagType<T>::label(); }
  static std::string show(const std::optional<T>& value) {
    return value ? FlagType<T>::show(*value) : "";
  }
  static std::optional<T> parse(const std::string& text) { return FlagType<T>::parse(text); }
};

template <class T>
struct FlagType<std::vector<T>> {
  static std::string label() { return FlagType<T>::label() + ",..."; }
  static std::string show(const std::vector<T>& values) {
    return fmt::format("{}", fmt::join(values, ","));
  }
  static std::vector<T> parse(const std::string& text) {
    std::vector<T> values;
    for (std::size_t begin = 0; begin <= text.size();) {
      const std::size_t end = std::min(text.find(',', begin), text.size());
      values.push_back(FlagType<T>::parse(text.substr(begin, end - begin)));
      begin = end + 1;
    }
    return values;
  }
};

enum class Need { optional, required };

/// Declares one command's arguments. A name with no dash, such as "TRAIN", is positional. A
/// target's value when it is declared is the default that the help shows.
class Flags {
 public:
  Flags(CLI::App& app, const std::vector<std::string>& arguments)
      : app_(&app), arguments_(&arguments) {}

  /// The value of a flag before parsing, for one that decides which other flags there are.
  std::string peek(const std::string& name) const;

  /// A flag for each field: `max_weight` is --max-weight, `graph.strength` is --graph-strength, and
  /// a bool that is true by default is --no-NAME. `renamed` gives some fields other flags, or none
  /// with "". The field `seed` follows the common --seed.
  void add(const Fields& table, const std::map<std::string, std::string>& renamed = {});
  /// Lets messages call a field that is in no table, such as an array, by this flag.
  void stands_for(const std::string& field, const std::string& flag) { flag_of_[field] = flag; }
  /// A message of the library's, with flags in place of the fields that it names.
  std::string in_flags(std::string_view message) const;
  /// Sets every field `seed`.
  void set_seed(std::uint64_t seed) const;

  template <class T>
  void option(const std::string& name, T& target, const std::string& help,
              Need need = Need::optional) {
    add_option({name, FlagType<T>::label(), help, FlagType<T>::show(target), need},
               [&target](const std::string& text) { target = FlagType<T>::parse(text); });
  }

  /// `target` is an `Enum` or an optional one.
  template <class Target, class Enum>
  void choice(const std::string& name, Target& target, const Names<Enum>& names,
              const std::string& help) {
    std::string words;
    std::string initial;
    for (const auto& [word, value] : names) {
      words.append(words.empty() ? "" : "|").append(word);
      if (target == value && initial.empty()) initial = word;
    }
    add_option({name, words, help, initial, Need::optional},
               [&target, names, words](const std::string& text) {
                 for (const auto& [word, value] : names) {
                   if (word != text) continue;
                   target = value;
                   return;
                 }
                 throw InvalidInput(fmt::format("'{}' is not one of {}", text, words));
               });
  }

  /// A flag with no value, which sets `target` to `value`.
  void flag(const std::string& name, bool& target, const std::string& help, bool value = true);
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
  struct Declaration {
    std::string name;
    std::string label;
    std::string help;
    std::string initial;
    Need need;
  };

  void add_switch(const Field& field, const std::string& name);
  void add_option(const Declaration& declaration, std::function<void(const std::string&)> assign);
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
