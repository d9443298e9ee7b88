// The one file that includes CLI11: the Flags front, and the parse of the command line.

#include <chrono>
#include <filesystem>
#include <list>
#include <ranges>

#include <CLI/CLI.hpp>

#include "tare/arrow.hpp"
#include "tare/output_group.hpp"
#include "tare/traffic.hpp"

#include "command.hpp"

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

// Open MPI's mpirun takes --tune for its own, wherever it stands.
std::string spellings(const std::string& flag) {
  return flag == "--tune" ? "--tune,--autotune" : flag;
}

/// Throws the exception that is being handled again, with flags in place of fields.
[[noreturn]] void rethrow_in_flags(const Flags& flags) {
  try {
    throw;
  } catch (const InvalidInput& error) {
    throw InvalidInput(flags.in_flags(error.what()));
  } catch (const Infeasible& error) {
    throw Infeasible(flags.in_flags(error.what()));
  } catch (const Diverged& error) {
    throw Diverged(flags.in_flags(error.what()));
  } catch (const Error& error) {
    throw Error(flags.in_flags(error.what()));
  }
}

struct Declared {
  std::string name;
  std::shared_ptr<Command> command;
  CLI::App* app;
  Flags flags;
};

std::list<Declared> declare_commands(CLI::App& program, const std::vector<std::string>& arguments,
                                     Job& job) {
  // Only the command that is named needs its flags.
  const std::string typed = fmt::format("{} ", fmt::join(arguments | std::views::drop(1), " "));
  std::list<Declared> declared;
  for (const CommandEntry& entry : all_commands()) {
    const std::size_t space = entry.name.find(' ');
    CLI::App* parent =
        space == std::string::npos ? &program : program.get_subcommand(entry.name.substr(0, space));
    CLI::App* app = parent->add_subcommand(entry.name.substr(space + 1), entry.summary);
    app->footer("Example:\n  " + entry.example);
    if (!entry.command || !typed.starts_with(entry.name + ' ')) continue;
    declared.push_back({entry.name, entry.command, app, Flags(*app, arguments)});
    entry.command->declare(declared.back().flags);
    job.declare(declared.back().flags);
  }
  return declared;
}

// CLI11 would take a misspelt command for an argument.
void require_known_command(CLI::App& program, const std::vector<std::string>& arguments) {
  const CLI::App* group = &program;
  for (const std::string& word : arguments | std::views::drop(1)) {
    std::vector<std::string> names;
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

void report_traffic(Context& processes, Job& job, Report& report) {
  const BytesMoved moved = bytes_moved(processes);
  const std::string transport = job.device_name() == "cpu" ? "" : gpu_transport(job.context());
  if (!transport.empty()) job.note("The GPUs exchanged their arrays through " + transport);
  if (!job.json()) return;
  report["bytes_sent"] = moved.sent;
  report["bytes_received"] = moved.received;
  if (!transport.empty()) report["gpu_transport"] = transport;
}

int run_command(const Declared& chosen, Job& job) {
  const auto start = std::chrono::steady_clock::now();
  if (job.communicator() && !chosen.command->distributed()) {
    throw InvalidInput(fmt::format("'tare {}' runs in one process only, and this job has {}",
                                   chosen.name, job.communicator()->count()));
  }
  // It only carries errors between the processes, since opening the job's own context can fail.
  Context processes({.device = Device::cpu, .communicator = job.communicator()});
  Report report;
  OutputGroup outputs;
  together(processes, [&] {
    job.start(chosen.flags);
    chosen.flags.set_seed(job.seed());
    if (chosen.command->computes()) job.open_context();
    report = chosen.command->run(job);
  });
  together(processes, [&] { outputs.commit(); });
  job.warn(outputs.warnings());
  job.clear_progress();
  if (job.communicator()) report_traffic(processes, job, report);
  if (!job.leads()) return job.status;
  if (job.json()) {
    report["warnings"] = job.warnings();
    report["device"] = job.device_name();
    report["seconds"] =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  // A file on standard output has it to itself.
  fmt::print(outputs.wrote_standard_output() ? stderr : stdout, "{}",
             job.items    ? job.items->finish(report)
             : job.json() ? as_json(report)
                          : as_text(report));
  if (std::fflush(stdout) != 0) throw IoError("cannot write to standard output");
  return job.status;
}

}  // namespace

std::string Flags::words_of(std::string field, char separator) {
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

std::vector<std::string> Flags::add(const Fields& table,
                                    const std::map<std::string, std::string>& renamed) {
  std::vector<std::string> names;
  for (const Field& field : table) {
    if (field.name == "seed" || field.name.ends_with(".seed")) {
      seeds_.push_back(field);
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
      add_value(field, name, Need::optional);
    }
  }
  return names;
}

void Flags::add_value(const Field& field, const std::string& name, Need need) {
  const std::string help =
      field.help + (field.unset_means.empty() ? "" : "; by default " + field.unset_means);
  app_->add_option_function<std::string>(
          name, [field](const std::string& text) { field.parse(text); }, help)
      ->type_name(type_label(field))
      ->default_str(field.text())
      ->required(need == Need::required)
      ->group(heading_);
}

void Flags::add_switch(const Field& field, const std::string& name) {
  const auto add_for = [&](bool value, const std::string& flag, const std::string& help) {
    app_->add_flag_callback(
            spellings(flag), [field, value] { field.set(value); }, help)
        ->group(heading_);
    const std::string key = fmt::format("{}={}", field.name, value);
    stands_for(key, flag);
    flag_of_.try_emplace(key.substr(key.rfind('.') + 1), flag);
  };
  const bool turns_off = field.get() == FieldValue(true);
  add_for(!turns_off, name, turns_off ? "Turn off: " + field.help : field.help);
  if (field.optional) add_for(false, "--no-" + name.substr(2), "The opposite of " + name);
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

std::vector<std::string> Flags::given_fields() const {
  std::vector<std::string> names;
  for (const auto& [field, flag] : declared_) {
    if (given(flag)) names.push_back(field);
  }
  if (given("--seed")) names.emplace_back("seed");
  return names;
}

void Flags::set_seed(std::uint64_t seed) const {
  for (const Field& field : seeds_) field.set(seed);
}

std::string Flags::as_field(const std::string& name) {
  const std::string shown = name.substr(name.rfind(',') + 1);
  std::string field = shown.substr(shown.find_first_not_of('-'));
  std::ranges::replace(field, '-', '_');
  flag_of_.try_emplace(field, shown);
  return field;
}

void Flags::option(const std::string& name, Field::Member target, const std::string& help,
                   Need need) {
  add_value(Field(as_field(name), target, help), name, need);
}

void Flags::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag_callback(spellings(name), [&target] { target = true; }, help)->group(heading_);
}

void Flags::add_path(const std::string& name, std::string& path, const std::string& help,
                     Need need) {
  const auto assign = [&path, field = as_field(name)](const std::string& text) {
    if (text.empty()) throw InvalidInput("`" + field + "`: the path is empty");
    path = text;
  };
  app_->add_option_function<std::string>(name, assign, help)
      ->type_name("FILE")
      ->required(need == Need::required)
      ->group(heading_);
}

void Flags::input(const std::string& name, std::string& path, const std::string& help, Need need) {
  add_path(name, path, help, need);
  inputs_.push_back(&path);
}

void Flags::inputs(const std::string& name, std::vector<std::string>& paths,
                   const std::string& help) {
  const auto assign = [this, &paths](const std::vector<std::string>& given) {
    paths = given;
    for (const std::string& path : paths) inputs_.push_back(&path);
  };
  app_->add_option_function<std::vector<std::string>>(name, assign, help)
      ->type_name("FILE")
      ->required()
      ->group(heading_);
}

void Flags::output(const std::string& name, std::string& path, const std::string& help, Need need) {
  add_path(name, path, help, need);
  outputs_.push_back(&path);
}

std::string Flags::peek(const std::string& name) const {
  for (auto word = arguments_->begin(); word != arguments_->end(); ++word) {
    if (word->starts_with(name + "=")) return word->substr(name.size() + 1);
    if (*word == name && word + 1 != arguments_->end()) return word[1];
  }
  return "";
}

bool Flags::given(const std::string& name) const {
  const CLI::Option* option = app_->get_option_no_throw(name);
  return option != nullptr && option->count() > 0;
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

int run_program(int argc, char** argv, const Launch& launch) {
  CLI::App program("Sample weights for biased data, and low-rank models that take them.", "tare");
  program.set_version_flag("--version", "tare " + std::string(version()));
  program.footer("Start with 'tare demo'. 'tare COMMAND --help' explains one command.");
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(34);
  Job job(launch);
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::list<Declared> commands = declare_commands(program, arguments, job);
  require_known_command(program, arguments);
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return launch.leads() ? program.exit(request) : done;
  } catch (const CLI::ParseError& error) {
    throw InvalidInput(std::string(error.what()) + "; see --help");
  } catch (const InvalidInput&) {
    for (const Declared& command : commands) {
      if (command.app->parsed()) rethrow_in_flags(command.flags);
    }
    throw;
  }
  for (const Declared& command : commands) {
    if (!command.app->parsed()) continue;
    try {
      return run_command(command, job);
    } catch (...) {
      job.clear_progress();
      rethrow_in_flags(command.flags);
    }
  }
  if (launch.leads()) fmt::print(stderr, "{}", program.help());
  return bad_input;
}

}  // namespace tare::cli
