#include "inputs.hpp"

#include <utility>

#include "tare/shares.hpp"

namespace tare::cli {
namespace {

// Separators that are awkward to type have names.
std::string separator_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return "\t";
  if (name == "space") return " ";
  if (name == "comma") return ",";
  if (name == "semicolon") return ";";
  return name == "bar" ? "|" : name;
}

DataFile open_with(Job& job, const std::string& path, ReadOptions options) {
  options.communicator = job.communicator();
  options.on_warning = [&job](const std::string& message) { job.warn(message); };
  return DataFile(path, std::move(options));
}

// The other flags describe the data. Weights usually come from `weigh`, in its own dialect.
DataFile open_weights(Job& job, const std::string& path) {
  return open_with(job, path, {.threads = job.threads()});
}

std::vector<float> lined_up(Job& job, std::vector<float> weights, const std::string& path,
                            std::int64_t rows, const std::string& rows_path) {
  if (job.communicator() != nullptr) {
    try {
      return reshare(job.context(), weights, rows);
    } catch (const InvalidInput& error) {
      throw InvalidInput(fmt::format("{} does not fit {}: {}", path, rows_path, error.what()));
    }
  }
  if (std::ssize(weights) != rows) {
    throw InvalidInput(fmt::format("{} has {} weights, but {} has {} rows", path, weights.size(),
                                   rows_path, rows));
  }
  return weights;
}

}  // namespace

void Inputs::declare(Flags& flags) {
  flags.heading("Input files (detected unless given; - is standard input)");
  flags.option("--separator", given_.separator, "Between cells: any text, or tab or space");
  flags.flag("--header", header_, "The first row names the columns");
  flags.flag("--no-header", no_header_, "The first row is data");
  flags.option("--skip-lines", given_.skip_lines, "Lines to pass over at the top");
  flags.choice("--decimal", given_.decimal,
               Names<DecimalMark>{{"auto", DecimalMark::automatic},
                                  {"point", DecimalMark::point},
                                  {"comma", DecimalMark::comma}},
               "The decimal mark");
  flags.choice("--date-order", given_.date_order,
               Names<DateOrder>{{"auto", DateOrder::automatic},
                                {"day-first", DateOrder::day_first},
                                {"month-first", DateOrder::month_first}},
               "How to read 03/04/2020");
  flags.option("--log-columns", given_.log_columns,
               "A log's USER,ITEM[,VALUE[,TIME]] columns, by name or number");
  flags.option("--text-columns", given_.text_columns, "Columns of a table to keep as text");
}

ReadOptions Inputs::options(const Job& job) const {
  if (header_ && no_header_) throw InvalidInput("give --header or --no-header, not both");
  ReadOptions options = given_;
  options.threads = job.threads();
  options.separator = separator_named(given_.separator);
  if (header_ || no_header_) options.header = header_;
  return options;
}

DataFile Inputs::open(Job& job, const std::string& path,
                      const std::vector<std::string>& text_columns) const {
  ReadOptions chosen = options(job);
  chosen.text_columns.insert(chosen.text_columns.end(), text_columns.begin(), text_columns.end());
  return open_with(job, path, std::move(chosen));
}

RatingLog Inputs::ratings(Job& job, const std::string& path) const {
  return open(job, path).ratings();
}

RatingLog Inputs::rated(Job& job, const std::string& path) const {
  RatingLog log = ratings(job, path);
  // A process's share may have no rows, and so no values.
  const std::int64_t values = std::ssize(log.values);
  if ((job.communicator() ? locate_share(job.context(), values).total : values) == 0) {
    throw InvalidInput(path + " has no rating column; name the columns with --log-columns");
  }
  return log;
}

RatingLog Inputs::pairs(Job& job, const std::string& path) const {
  ReadOptions chosen = options(job);
  chosen.ignore_values = true;
  return open_with(job, path, std::move(chosen)).ratings();
}

LibsvmRows Inputs::labelled(Job& job, const std::string& path) const {
  LibsvmRows rows = open(job, path).libsvm();
  if (rows.labels.empty()) throw InvalidInput(path + " has no labels");
  return rows;
}

Table Inputs::table(Job& job, const std::string& path,
                    const std::vector<std::string>& text_columns) const {
  return open(job, path, text_columns).table();
}

std::vector<float> Inputs::weights(Job& job, const std::string& path, std::int64_t rows,
                                   const std::string& rows_path) const {
  if (path.empty()) return {};
  return lined_up(job, open_weights(job, path).weights(), path, rows, rows_path);
}

LogWeights Inputs::log_weights(Job& job, const std::string& path, std::int64_t rows,
                               const std::string& rows_path) const {
  if (path.empty()) return {};
  LogWeights all = open_weights(job, path).log_weights();
  for (Array<float>* column : {&all.weights, &all.user_weights, &all.item_weights}) {
    const bool absent = locate_share(job.context(), column->size()).total == 0;
    if (absent && column != &all.weights) continue;
    *column = Array(lined_up(job, column->to_vector(), path, rows, rows_path));
  }
  return all;
}

}  // namespace tare::cli
