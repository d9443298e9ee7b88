// The one file that includes CLI11.

#include "flags.hpp"

#include <algorithm>
#include <filesystem>

#include <CLI/CLI.hpp>

#include "tare/arrow.hpp"

namespace tare::cli {
namespace {

namespace fs = std::filesystem;

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error)) return !fs::is_other(a, error) && fs::equivalent(a, b, error);
  return fs::absolute(a).lexically_normal() == fs::absolute(b).lexically_normal();
}

std::string type_label(const Field& field) {
  if (field.type == Field::Type::choice) return fmt::format("{}", fmt::join(field.choices, "|"));
  if (field.type == Field::Type::integer) return "N";
  if (field.type == Field::Type::real) return "X";
  if (field.type == Field::Type::reals) return "X,...";
  return field.type == Field::Type::texts ? "TEXT,..." : "TEXT";
}

bool is_required(const std::string& name, Need need) {
  return need == Need::usual ? !name.starts_with('-') : need == Need::required;
}

// CLI11 would take a misspelt command for an argument.
void require_known_command(const CLI::App* group, const Words& arguments) {
  for (const std::string& word : arguments) {
    Words names;
    for (const CLI::App* command : group->get_subcommands({})) names.push_back(command->get_name());
    if (names.empty() || word.starts_with('-')) return;
    if (std::ranges::count(names, word) == 0) {
      const std::string near = nearest_word(word, names);
      throw InvalidInput(fmt::format("no such command: '{}'. {}", word,
                                     near.empty()
                                         ? fmt::format("There are {}", fmt::join(names, ", "))
                                         : fmt::format("The nearest is '{}'", near)));
    }
    group = group->get_subcommand(word);
  }
}

}  // namespace

std::string words_of(std::string field, char separator) {
  // A model may have a solver, a tolerance and passes of its own.
  static const std::vector<std::pair<std::string_view, std::string_view>> shortened{
      {"matching.solver", "match.solver"},
      {"matching.tolerance", "match.tolerance"},
      {"matching.max_passes", "match.max_passes"},
      {"matching.", ""},
      {"training.", ""},
      {"features.", ""},
      {"users.", "user."},
      {"items.", "item."},
      {"map.kind", "map"},
      {"map.gamma", "gamma"}};
  for (const auto& [words, shorter] : shortened) {
    if (const auto at = field.find(words); at != std::string::npos) {
      field.replace(at, words.size(), shorter);
    }
  }
  std::ranges::replace_if(field, [](char c) { return c == '_' || c == '.'; }, separator);
  return field;
}

Fields fields_in(Fields table, std::string_view member) {
  std::erase_if(table, [&](const Field& field) {
    const std::size_t dot = field.name.find('.');
    return field.name.substr(0, dot == std::string::npos ? 0 : dot) != member;
  });
  return table;
}

Flags::Flags(int argc, char** argv)
    : program_(std::make_shared<CLI::App>(
          "Sample weights for biased data, and low-rank models that take them.", "tare")),
      command_(program_.get()),
      arguments_(argv + std::min(argc, 1), argv + argc) {
  program_->set_version_flag("--version", "tare " + std::string(version()));
  program_->footer("Start with 'tare demo'. 'tare COMMAND --help' explains one command.");
  program_->require_subcommand(0, 1);
  program_->get_formatter()->column_width(34);
}

bool Flags::add_command(const std::string& name, const std::string& summary,
                        const std::string& example) {
  const std::size_t space = name.find(' ');
  CLI::App* parent =
      space == std::string::npos ? program_.get() : program_->get_subcommand(name.substr(0, space));
  CLI::App* command = parent->add_subcommand(name.substr(space + 1), summary);
  command->footer("Example:\n  " + example);
  if (!fmt::format("{} ", fmt::join(arguments_, " ")).starts_with(name + ' ')) return false;
  command_ = command;
  command_name = name;
  return true;
}

std::string Flags::peek(const std::string& name) const {
  for (auto word = arguments_.begin(); word != arguments_.end(); ++word) {
    if (word->starts_with(name + "=")) return word->substr(name.size() + 1);
    if (*word == name && word + 1 != arguments_.end()) return word[1];
  }
  return "";
}

Words Flags::add(const Fields& table, const Renamed& renamed) {
  Words names;
  for (const Field& field : table) {
    if (field.name == "seed" || field.name.ends_with(".seed")) {
      seed_fields.push_back(field);
      continue;
    }
    std::string name = (field.name == "count" ? "-k,--" : "--") + words_of(field.name);
    if (field.get() == FieldValue(true)) name.insert(2, "no-");
    if (renamed.contains(field.name)) name = renamed.at(field.name);
    if (name.empty()) continue;
    const std::string shown = name.substr(name.rfind(',') + 1);
    stands_for(field.name, shown);
    declared_[field.name] = names.emplace_back(shown);
    // A step of a job knows the fields of its own options by their short names.
    flag_of_.try_emplace(field.name.substr(field.name.rfind('.') + 1), shown);
    if (field.type == Field::Type::boolean) {
      add_switch(field, name);
    } else {
      add_value(field, name, Need::usual);
    }
  }
  return names;
}

void Flags::add_value(const Field& field, const std::string& name, Need need) {
  const std::string help =
      field.help + (field.unset_means.empty() ? "" : "; by default " + field.unset_means);
  command_
      ->add_option_function<std::string>(
          name, [field](const std::string& text) { field.parse(text); }, help)
      ->type_name(type_label(field))
      ->default_str(field.text())
      ->required(is_required(name, need))
      ->group(heading_);
}

void Flags::add_switch(const Field& field, const std::string& name) {
  const auto add_for = [&](bool value, const std::string& flag, const std::string& help) {
    // Open MPI's mpirun takes --tune for its own, wherever it stands.
    const std::string spellings = flag == "--tune" ? "--tune,--autotune" : flag;
    command_->add_flag_callback(
                spellings, [field, value] { field.set(value); }, help)
        ->group(heading_);
    const std::string key = fmt::format("{}={}", field.name, value);
    stands_for(key, flag);
    flag_of_.try_emplace(key.substr(key.rfind('.') + 1), flag);
  };
  const bool turns_off = field.get() == FieldValue(true);
  add_for(!turns_off, name, turns_off ? "Turn off: " + field.help : field.help);
  if (field.optional) add_for(false, "--no-" + name.substr(2), "The opposite of " + name);
}

std::string Flags::as_field(const std::string& name) {
  const std::string shown = name.substr(name.rfind(',') + 1);
  std::string field = shown.substr(shown.find_first_not_of('-'));
  std::ranges::replace(field, '-', '_');
  flag_of_.try_emplace(field, shown);
  return field;
}

const bool& Flags::flag(const std::string& name, const std::string& help) {
  bool& set = keep(false);
  command_->add_flag_callback(name, [&set] { set = true; }, help)->group(heading_);
  return set;
}

const std::string* Flags::add_path(const std::string& name, const std::string& help, Need need) {
  std::string& path = keep(std::string());
  const auto assign = [&path, field = as_field(name)](const std::string& text) {
    if (text.empty()) throw InvalidInput("`" + field + "`: the path is empty");
    path = text;
  };
  command_->add_option_function<std::string>(name, assign, help)
      ->type_name("FILE")
      ->required(is_required(name, need))
      ->group(heading_);
  return &path;
}

const std::string& Flags::input(const std::string& name, const std::string& help, Need need) {
  return *inputs_.emplace_back(add_path(name, help, need));
}

const Words& Flags::inputs(const std::string& name, const std::string& help) {
  Words& paths = keep(Words());
  const auto assign = [this, &paths](const Words& typed) {
    paths = typed;
    for (const std::string& path : paths) inputs_.push_back(&path);
  };
  command_->add_option_function<Words>(name, assign, help)->type_name("FILE")->required();
  return paths;
}

const std::string& Flags::output(const std::string& name, const std::string& help) {
  return *outputs_.emplace_back(add_path(name, help, Need::usual));
}

const std::string& Flags::main_output(const std::string& help) {
  return *outputs_.emplace_back(add_path("-o,--output", help, Need::required));
}

bool Flags::parse(bool prints) {
  require_known_command(program_.get(), arguments_);
  try {
    program_->parse(Words(arguments_.rbegin(), arguments_.rend()));
  } catch (const CLI::Success& request) {
    if (prints) program_->exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw InvalidInput(std::string(error.what()) + "; see --help");
  }
  for (const auto& [names, needed] : needs_) {
    if (!given(needed)) refuse(names, "needs " + needed);
  }
  return true;
}

std::string Flags::help() const { return program_->help(); }

bool Flags::given(const std::string& name) const {
  const CLI::Option* found = command_->get_option_no_throw(name);
  return found != nullptr && found->count() > 0;
}

bool Flags::given_any(const Words& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return given(name); });
}

Words Flags::given_fields() const {
  Words names;
  for (const auto& [field, name] : declared_) {
    if (given(name)) names.push_back(field);
  }
  if (given("--seed")) names.emplace_back("seed");
  return names;
}

void Flags::refuse(const Words& names, std::string_view reason) const {
  for (const std::string& name : names) {
    if (given(name)) throw InvalidInput(fmt::format("{} {}", name, reason));
  }
}

std::string Flags::in_flags(std::string_view message) const {
  std::string text(message);
  for (std::size_t open = text.find('`'); open != std::string::npos;) {
    const std::size_t close = text.find('`', open + 1);
    if (close == std::string::npos) break;
    const std::string named = text.substr(open + 1, close - open - 1);
    const std::size_t equals = named.find('=');
    std::string flag;
    if (flag_of_.contains(named)) {
      flag = flag_of_.at(named);
    } else if (flag_of_.contains(named.substr(0, equals))) {
      flag = flag_of_.at(named.substr(0, equals)) + " " + named.substr(equals + 1);
    }
    if (!flag.empty()) text.replace(open, close - open + 1, flag);
    open = text.find('`', flag.empty() ? close + 1 : open + flag.size());
  }
  return text;
}

void Flags::check_paths() const {
  for (const std::string* output : outputs_) {
    if (output->empty()) continue;
    if (*output == "-") throw InvalidInput("'-' stands for standard input only; name a file");
    check_output_format(*output);
    const fs::path path = fs::absolute(*output);
    const fs::path folder = (path.has_filename() ? path : path.parent_path()).parent_path();
    std::error_code error;
    if (!fs::is_directory(folder, error)) {
      throw InvalidInput(
          fmt::format("cannot write {}: there is no folder {}", *output, folder.string()));
    }
    for (const std::string* input : inputs_) {
      const fs::path read = *input == "-" ? "/dev/stdin" : *input;  // It may be redirected.
      if (!read.empty() && fs::exists(path, error) && same_file(path, read)) {
        throw InvalidInput(*output + " is both an input and an output; choose another output");
      }
    }
    for (const std::string* other : outputs_) {
      if (other != output && !other->empty() && same_file(path, *other)) {
        throw InvalidInput(*output + " is given for two outputs");
      }
    }
  }
}

}  // namespace tare::cli
