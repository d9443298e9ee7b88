#include "inputs.hpp"

#include <utility>

#include "tare/shares.hpp"

namespace tare::cli {
namespace {

// The flags describe a command's data. Weights usually come from `weigh`, in its own dialect, so a
// message about them must not send the user to a flag.
template <class Read>
auto read_weights_file(Job& job, const std::string& path, const Read& read) {
  try {
    return read(DataFile(path, {.threads = job.threads(), .communicator = job.communicator()}));
  } catch (const InvalidInput& error) {
    const std::string_view message = error.what();
    const std::size_t field = message.find('`');
    if (field == std::string_view::npos) throw;
    throw InvalidInput(
        fmt::format("{}; save it as UTF-8 CSV under the header 'weight', with decimal points",
                    message.substr(0, message.rfind(';', field))));
  }
}

}  // namespace

void Inputs::declare(Flags& flags) {
  flags.heading("Input files (detected unless given; - is standard input)");
  flags.add(fields(given_), {{"threads", ""}, {"ignore_values", ""}});
}

ReadOptions Inputs::whole(Job& job, const std::string& path) const {
  if (job.given("--header") && job.given("--no-header")) {
    throw InvalidInput("give --header or --no-header, not both");
  }
  if (job.communicator() && path == "-") {
    throw InvalidInput("several processes cannot all read standard input");
  }
  ReadOptions chosen = given_;
  chosen.threads = job.threads();
  chosen.on_warning = [&job](const std::string& message) { job.warn(message); };
  return chosen;
}

DataFile Inputs::open(Job& job, const std::string& path,
                      const std::vector<std::string>& text_columns, bool ignore_values) const {
  ReadOptions chosen = whole(job, path);
  chosen.text_columns.insert(chosen.text_columns.end(), text_columns.begin(), text_columns.end());
  chosen.ignore_values = ignore_values;
  chosen.communicator = job.communicator();
  return DataFile(path, std::move(chosen));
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
  return open(job, path, {}, true).ratings();
}

LibsvmRows Inputs::labelled(Job& job, const std::string& path) const {
  LibsvmRows rows = open(job, path).libsvm();
  if (rows.labels.empty()) throw InvalidInput(path + " has no labels");
  return rows;
}

std::vector<float> Inputs::weights(Job& job, const std::string& path, std::int64_t rows,
                                   const std::string& rows_path) const {
  if (path.empty()) return {};
  return read_weights_file(job, path,
                           [&](const DataFile& file) { return file.weights(rows, rows_path); });
}

LogWeights Inputs::log_weights(Job& job, const std::string& path, std::int64_t rows,
                               const std::string& rows_path) const {
  if (path.empty()) return {};
  return read_weights_file(job, path,
                           [&](const DataFile& file) { return file.log_weights(rows, rows_path); });
}

std::vector<std::string> Inputs::ids(const Job& job, const std::string& path) const {
  const Ids list = read_ids(path, {.threads = job.threads(),
                                   .text_columns = given_.text_columns,
                                   .encoding = given_.encoding,
                                   .literal_na = given_.literal_na});
  std::vector<std::string> names(list.size());
  for (std::int32_t at = 0; at < list.size(); ++at) names[at] = list.name(at);
  return names;
}

}  // namespace tare::cli
