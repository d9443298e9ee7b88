#pragma once

// Beside each options struct stands `fields(options)`: the name, range and help of each setting.
// The checks, the program's flags, its reports and the reference pages all read that table.
//
// Messages name a field in backticks, as `rank`, or with a value, as `header=false`. The program
// shows its flag in that place.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "tare/export.hpp"

namespace TARE_API tare {

/// The words for an enum's values. `names_of(Enum)` stands beside each enum that is a setting.
template <class Enum>
using Names = std::vector<std::pair<std::string_view, Enum>>;

/// The first word for an enum's value, or nothing if it has none.
template <class Enum>
std::string name_of(Enum value) {
  for (const auto& [name, named] : names_of(value)) {
    if (named == value) return std::string(name);
  }
  return {};
}

/// A setting's value: unset, or one of these. An enum is its word, and a float is the double with
/// the same shortest decimal form.
using FieldValue = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double,
                                std::string, std::vector<double>, std::vector<std::string>>;

/// One setting of one options object, which must outlive it.
class Field {
 public:
  enum class Type { boolean, integer, real, text, choice, reals, texts };

  /// The numbers that a setting takes. NaN is never one.
  struct Range {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
    bool above_low = false;   ///< `low` itself is refused.
    bool below_high = false;  ///< Likewise.
    bool infinite = false;    ///< Takes infinity too.
  };

  /// A bool, an integer, a float, a double, a string, an optional one of these, or a vector of
  /// numbers or strings.
  using Member =
      std::variant<bool*, std::int32_t*, std::int64_t*, std::uint64_t*, float*, double*,
                   std::string*, std::optional<bool>*, std::optional<std::int32_t>*,
                   std::optional<std::int64_t>*, std::optional<float>*, std::optional<double>*,
                   std::optional<std::string>*, std::vector<std::int32_t>*, std::vector<float>*,
                   std::vector<double>*, std::vector<std::string>*>;

  Field(std::string_view field_name, Member member, std::string_view field_help);

  /// An enum, or an optional one.
  template <class Holder>
    requires(!std::is_constructible_v<Member, Holder*>)
  Field(std::string_view field_name, Holder* member, std::string_view field_help)
      : name(field_name), help(field_help), type(Type::choice), optional(!std::is_enum_v<Holder>) {
    using Enum = typename decltype(std::optional(*member))::value_type;
    for (const auto& named : names_of(Enum{})) choices.emplace_back(named.first);
    choice_ = {member,
               [](const void* held) {
                 const std::optional<Enum> value = *static_cast<const Holder*>(held);
                 return value ? FieldValue(name_of(*value)) : FieldValue();
               },
               [](void* held, std::string_view word) {
                 Holder value{};
                 for (const auto& named : names_of(Enum{})) {
                   if (named.first == word) value = named.second;
                 }
                 *static_cast<Holder*>(held) = value;
               }};
  }

  /// These narrow the field, in a chain. A list's range holds for each element.
  Field&& between(double low, double high) &&;
  Field&& at_least(double low) &&;
  Field&& above(double low) &&;
  Field&& below(double high) &&;
  Field&& positive() && { return std::move(*this).above(0); }
  Field&& or_infinite() &&;
  /// The choices that this struct takes, of all that the enum has.
  Field&& only(std::vector<std::string> words) &&;
  /// What stands for an unset or empty value, in words.
  Field&& by_default(std::string_view words) &&;
  /// Tuning picks it if it is unset.
  Field&& tuned() &&;

  FieldValue get() const;
  /// Throws `InvalidInput` if the member's type cannot hold `value`. Leaves the range to `check`.
  void set(const FieldValue& value) const;
  /// Likewise from text, in which commas separate a list.
  void parse(std::string_view text) const;
  /// The value as `parse` reads it; empty if it is unset.
  std::string text() const;
  /// Throws `InvalidInput` if the value is out of range.
  void check() const;
  /// The range in words, such as "from 1 to 4096"; empty if any finite number will do.
  std::string range_text() const;

  std::string name;  ///< The member's; in a nested struct, as in "graph.strength".
  std::string help;
  Type type = Type::text;
  bool optional = false;
  Range range;
  std::vector<std::string> choices;
  std::string unset_means;
  bool tunable = false;

 private:
  struct Choice {
    void* member = nullptr;
    FieldValue (*get)(const void*) = nullptr;
    void (*set)(void*, std::string_view) = nullptr;
  };

  Member member_;
  Choice choice_;
};

/// The table of an options object. It lists settings, and none of the caller's arrays or models.
using Fields = std::vector<Field>;

/// One table after another.
Fields operator+(Fields first, const Fields& second);

/// The table of a member struct, with `member` and a dot before each name.
Fields nested(std::string_view member, Fields table);

/// The field of this name. Throws `InvalidInput`, with the nearest name, if there is none.
const Field& find_field(const Fields& table, std::string_view name);

/// Throws `InvalidInput` for the first setting that is out of range.
template <class Options>
void check_fields(Options options) {
  for (const Field& field : fields(options)) field.check();
}

/// The names of the settings in which two tables of one struct differ.
std::vector<std::string> differing_fields(const Fields& first, const Fields& second);

/// The names of the settings that are not at their defaults.
template <class Options>
std::vector<std::string> changed_fields(Options options) {
  Options defaults;
  return differing_fields(fields(options), fields(defaults));
}

/// The one of `words` that `word` is most likely a slip for, or nothing if none is near.
std::string nearest_word(std::string_view word, const std::vector<std::string>& words);

}  // namespace tare
