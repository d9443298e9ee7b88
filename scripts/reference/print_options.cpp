// Prints the field table of each options struct, as Markdown.

#include <iostream>

#include <tare/tare.hpp>

namespace {

std::string type_in_words(const tare::Field& field) {
  using Type = tare::Field::Type;
  std::string words;
  for (const std::string& choice : field.choices) words += (words.empty() ? "" : ", ") + choice;
  if (field.type == Type::boolean) words = "true or false";
  if (field.type == Type::integer) words = "a whole number";
  if (field.type == Type::real) words = "a number";
  if (field.type == Type::reals) words = "numbers";
  if (field.type == Type::text) words = "text";
  if (field.type == Type::texts) words = "texts";
  if (!field.range_text().empty()) words += ", " + field.range_text();
  return field.range.infinite ? words + ", or infinity" : words;
}

std::string cell(const std::string& text) {
  std::string escaped = " ";
  for (const char letter : text) escaped += letter == '|' ? "\\|" : std::string(1, letter);
  return escaped + " |";
}

template <class Options>
void print(const std::string& name, const std::string& header) {
  Options options;
  std::cout << "\n## " << name << "\n\nIn [`" << header << "`](../../include/" << header << ").\n\n"
            << "| Field | Takes | Default | Meaning |\n|---|---|---|---|\n";
  for (const tare::Field& field : fields(options)) {
    std::string initial = field.text().empty() ? field.unset_means : "`" + field.text() + "`";
    if (field.tunable) initial += " (can be tuned)";
    std::cout << '|' << cell("`" + field.name + "`") << cell(type_in_words(field)) << cell(initial)
              << cell(field.help) << '\n';
  }
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
#include "option_structs.inc"
}
