#include "tare/fields.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "core/checks.hpp"

namespace tare {
namespace {

using detail::refuse;
using detail::require;

template <class T>
struct Held {
  using Type = T;
};

template <class T>
struct Held<std::optional<T>> {
  using Type = T;
};

template <class T>
constexpr Field::Type kTypeOf = std::is_same_v<T, bool>                       ? Field::Type::boolean
                                : std::is_integral_v<T>                       ? Field::Type::integer
                                : std::is_floating_point_v<T>                 ? Field::Type::real
                                : std::is_same_v<T, std::string>              ? Field::Type::text
                                : std::is_same_v<T, std::vector<std::string>> ? Field::Type::texts
                                                                              : Field::Type::reals;

template <class Number>
Number parse_setting(std::string_view name, std::string_view text) {
  Number value{};
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  require(error != std::errc::result_out_of_range, "`{}`: '{}' is out of range", name, text);
  require(error == std::errc() && stop == end, "`{}`: '{}' is not a {}number", name, text,
          std::is_unsigned_v<Number>   ? "non-negative whole "
          : std::is_integral_v<Number> ? "whole "
                                       : "");
  return value;
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    parts.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

template <class T>
T parse_as(std::string_view name, std::string_view text) {
  if constexpr (kTypeOf<T> == Field::Type::boolean) {
    require(text == "true" || text == "false", "`{}`: '{}' is not true or false", name, text);
    return text == "true";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return parse_setting<T>(name, text);
  } else if constexpr (kTypeOf<T> == Field::Type::text) {
    return T(text);
  } else {
    T list;
    for (const std::string& part : split_at_commas(text)) {
      list.push_back(parse_as<typename T::value_type>(name, part));
    }
    return list;
  }
}

struct AsText {
  std::string operator()(std::monostate /*unset*/) const { return {}; }
  template <class T>
  std::string operator()(const std::vector<T>& list) const {
    return fmt::format("{}", fmt::join(list, ","));
  }
  template <class T>
  std::string operator()(const T& value) const {
    return fmt::format("{}", value);
  }
};

struct AsValue {
  FieldValue operator()(std::int32_t value) const { return std::int64_t{value}; }
  FieldValue operator()(float value) const { return parse_setting<double>("", AsText()(value)); }
  template <class T>
  FieldValue operator()(const std::optional<T>& value) const {
    return value ? (*this)(*value) : FieldValue();
  }
  template <class T>
    requires std::is_arithmetic_v<T>
  FieldValue operator()(const std::vector<T>& list) const {
    return list.empty() ? std::vector<double>() : parse_as<std::vector<double>>("", AsText()(list));
  }
  template <class T>
  FieldValue operator()(const T& value) const {
    return value;
  }
};

bool in_range(const Field::Range& range, double value) {
  return (range.above_low ? value > range.low : value >= range.low) &&
         (range.below_high ? value < range.high : value <= range.high) &&
         (range.infinite || std::isfinite(value));
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

Field::Field(std::string_view field_name, Member member, std::string_view field_help)
    : name(field_name), help(field_help), member_(member) {
  std::visit(
      [this]<class T>(T* /*member*/) {
        type = kTypeOf<typename Held<T>::Type>;
        optional = !std::is_same_v<T, typename Held<T>::Type>;
      },
      member);
}

Field&& Field::between(double low, double high) && {
  range.high = high;
  return std::move(*this).at_least(low);
}

Field&& Field::at_least(double low) && {
  range.low = low;
  return std::move(*this);
}

Field&& Field::above(double low) && {
  range.above_low = true;
  return std::move(*this).at_least(low);
}

Field&& Field::below(double high) && {
  range.high = high;
  range.below_high = true;
  return std::move(*this);
}

Field&& Field::or_infinite() && {
  range.infinite = true;
  return std::move(*this);
}

Field&& Field::only(std::vector<std::string> words) && {
  choices = std::move(words);
  return std::move(*this);
}

Field&& Field::by_default(std::string_view words) && {
  unset_means = words;
  return std::move(*this);
}

Field&& Field::tuned() && {
  tunable = true;
  return std::move(*this);
}

FieldValue Field::get() const {
  if (type == Type::choice) return choice_.get(choice_.member);
  return std::visit([](const auto* member) { return AsValue()(*member); }, member_);
}

void Field::set(const FieldValue& value) const {
  const bool unset = std::holds_alternative<std::monostate>(value);
  require(optional || !unset, "`{}` needs a value", name);
  const auto* texts = std::get_if<std::vector<std::string>>(&value);
  const auto* reals = std::get_if<std::vector<double>>(&value);
  if (texts != nullptr && type == Type::texts) {
    *std::get<std::vector<std::string>*>(member_) = *texts;  // They may hold commas.
  } else if (!unset && !(reals != nullptr && reals->empty() && type == Type::reals)) {
    parse(std::visit(AsText(), value));
  } else if (type == Type::choice) {
    choice_.set(choice_.member, "");
  } else {
    std::visit([]<class T>(T* member) { *member = T(); }, member_);
  }
}

void Field::parse(std::string_view text) const {
  if (type == Type::choice) {
    require(std::ranges::count(choices, text) > 0, "`{}`: '{}' is not one of {}", name, text,
            fmt::join(choices, "|"));
    choice_.set(choice_.member, text);
    return;
  }
  std::visit([&]<class T>(T* member) { *member = parse_as<typename Held<T>::Type>(name, text); },
             member_);
}

std::string Field::text() const { return std::visit(AsText(), get()); }

void Field::check() const {
  const FieldValue value = get();
  const auto check_number = [&](auto number) {
    if (in_range(range, static_cast<double>(number))) return;
    std::string rule = range_text();
    if (type != Type::integer && !range.infinite && std::isinf(range.high)) {
      rule += rule.empty() ? "finite" : " and finite";
    }
    refuse("`{}` is {}; it must be {}", name, number, rule.empty() ? "a number" : rule);
  };
  if (const auto* whole = std::get_if<std::int64_t>(&value)) check_number(*whole);
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) check_number(*whole);
  if (const auto* real = std::get_if<double>(&value)) check_number(*real);
  if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    std::ranges::for_each(*reals, check_number);
  }
  if (const auto* word = std::get_if<std::string>(&value); word && type == Type::choice) {
    require(std::ranges::count(choices, *word) > 0, "`{}` is {}; it must be one of {}", name,
            word->empty() ? "unknown" : *word, fmt::join(choices, ", "));
  }
}

std::string Field::range_text() const {
  const bool has_low = std::isfinite(range.low);
  const bool has_high = std::isfinite(range.high);
  if (has_low && has_high && !range.above_low && !range.below_high) {
    return fmt::format("from {} to {}", range.low, range.high);
  }
  std::vector<std::string> parts;
  if (range.above_low) {
    parts.push_back(range.low == 0 ? "positive" : fmt::format("above {}", range.low));
  } else if (has_low) {
    parts.push_back(fmt::format("at least {}", range.low));
  }
  if (has_high) {
    parts.push_back(fmt::format("{} {}", range.below_high ? "below" : "at most", range.high));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

Fields operator+(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Fields nested(std::string_view member, Fields table) {
  for (Field& field : table) field.name = fmt::format("{}.{}", member, field.name);
  return table;
}

const Field& find_field(const Fields& table, std::string_view name) {
  std::vector<std::string> names;
  for (const Field& field : table) {
    if (field.name == name) return field;
    names.push_back(field.name);
  }
  const std::string near = nearest_word(name, names);
  refuse("there is no setting '{}'{}", name, near.empty() ? "" : "; the nearest is `" + near + "`");
}

std::vector<std::string> differing_fields(const Fields& first, const Fields& second) {
  std::vector<std::string> names;
  for (const Field& field : first) {
    if (field.get() != find_field(second, field.name).get()) names.push_back(field.name);
  }
  return names;
}

std::string nearest_word(std::string_view word, const std::vector<std::string>& words) {
  std::string nearest;
  std::size_t least = word.size() / 3 + 2;
  for (const std::string& other : words) {
    const std::size_t distance = edit_distance(word, other);
    if (distance >= least) continue;
    least = distance;
    nearest = other;
  }
  return nearest;
}

}  // namespace tare
