// Ids and settings, to and from Python.

#include <charconv>

#include "bindings.hpp"

namespace bindings {
namespace {

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

nb::object id_object(std::string_view id, char kind) {
  if (kind == 'S') return nb::bytes(std::to_address(id.begin()), id.size());
  if (kind == 'f') {
    if (const auto number = number_in<double>(id)) return nb::float_(*number);
  }
  // "007" would not find its way back from the number 7.
  const bool padded = id.starts_with("-0") || (id.starts_with('0') && id.size() > 1);
  if (kind == 'i' && !padded) {
    if (const auto number = number_in<std::int64_t>(id)) return nb::int_(*number);
    if (const auto number = number_in<std::uint64_t>(id)) return nb::int_(*number);
  }
  return text_object(id);
}

nb::object field_value(const Field& field) {
  return std::visit(
      []<class T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nb::none();
        } else {
          return Value(value);
        }
      },
      field.get());
}

const char* type_word(Field::Type type) {
  using enum Field::Type;
  return type == boolean   ? "boolean"
         : type == integer ? "integer"
         : type == real    ? "real"
         : type == text    ? "text"
         : type == choice  ? "choice"
         : type == reals   ? "reals"
                           : "texts";
}

}  // namespace

nb::object text_object(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(std::to_address(text.begin()), std::ssize(text), "surrogateescape"));
}

std::string id_text(nb::handle id) {
  PyObject* given = id.ptr();
  if (PyUnicode_Check(given)) {
    Py_ssize_t size = 0;
    if (const char* text = PyUnicode_AsUTF8AndSize(given, &size)) return {text, text + size};
    PyErr_Clear();
    return id_text(checked(PyUnicode_AsEncodedString(given, "utf-8", "surrogateescape")));
  }
  if (PyBytes_Check(given)) {
    return {PyBytes_AS_STRING(given), static_cast<std::size_t>(PyBytes_GET_SIZE(given))};
  }
  if (PyLong_CheckExact(given)) return id_text(checked(PyNumber_ToBase(given, 10)));
  return id_text(nb::module_::import_("tare._ids").attr("plain_id")(id));
}

std::vector<std::string> id_texts(nb::handle ids) {
  std::vector<std::string> texts;
  for (const nb::handle id : ids) texts.push_back(id_text(id));
  return texts;
}

Ids distinct_ids(nb::handle ids, const std::string& what) {
  Ids distinct;
  for (const std::string& id : id_texts(ids)) {
    const std::int32_t next = distinct.size();
    if (distinct.add(id) != next) throw InvalidInput((what + " ").append(id) + " is there twice");
  }
  return distinct;
}

nb::list text_list(const Ids& ids) {
  nb::list list;
  for (std::int32_t i = 0; i < ids.size(); ++i) list.append(text_object(ids.name(i)));
  return list;
}

nb::list scored_list(const std::vector<Scored>& ranked, char kind) {
  nb::list list;
  for (const Scored& entry : ranked) {
    list.append(nb::make_tuple(id_object(entry.id, kind), entry.score));
  }
  return list;
}

void set_fields(const Fields& table, nb::handle settings) {
  for (const auto& [name, value] : nb::cast<nb::dict>(settings)) {
    const Field& field = find_field(table, id_text(name));
    if (field.type == Field::Type::texts) {
      field.set(id_texts(value));
    } else {
      field.parse(id_text(value));
    }
    field.check();
  }
}

nb::dict field_values(const Fields& table) {
  nb::dict values;
  for (const Field& field : table) values[text_object(field.name)] = field_value(field);
  return values;
}

nb::list describe(const Fields& table) {
  nb::list rows;
  for (const Field& field : table) {
    rows.append(record({{"name", field.name},
                        {"type", type_word(field.type)},
                        {"default", field_value(field)},
                        {"unset_means", field.unset_means},
                        {"range", field.range_text()},
                        {"choices", field.choices},
                        {"help", field.help}}));
  }
  return rows;
}

std::map<std::string, std::vector<double>> edges_of(nb::handle edges) {
  std::map<std::string, std::vector<double>> cuts;
  for (const auto& [name, points] : nb::cast<nb::dict>(edges)) {
    cuts[id_text(name)] = view_of<double>(points).to_vector();
  }
  return cuts;
}

nb::dict record(std::initializer_list<std::pair<const char*, Value>> entries) {
  nb::dict made;
  for (const auto& [name, value] : entries) made[name] = static_cast<const nb::object&>(value);
  return made;
}

}  // namespace bindings
