// Reading files of 10M rows from the page cache. The device plays no part. `peak_bytes` is how far
// one read raises the process's resident memory, the mapped file included.
// bench/peers/log_reading.py times pandas and pyarrow on the log.

#include <filesystem>
#include <fstream>
#include <iterator>

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include "tare/arrow.hpp"
#include "tare/arrow_abi.hpp"

#include "harness.hpp"
#include "io/output_file.hpp"
#include "runtime/random.hpp"

namespace tare::bench {
namespace {

// Netflix's users and items in no order, which is the hardest case for numbering ids.
struct DrawnRating {
  explicit DrawnRating(Index row) {
    const kernels::Random draws = kernels::Random(1).stream(row);
    user = 1 + draws.below(0, 480'189);
    item = 1 + draws.below(1, 17'770);
    value = 0.5F * static_cast<float>(1 + draws.below(2, 10));
    time = 940'000'000 + draws.below(3, 200'000'000);
  }

  Index user = 0;
  Index item = 0;
  float value = 0;
  Index time = 0;
};

double drawn_number(Index row, int column) {
  return static_cast<double>(kernels::Random(2).stream(row).below(column, 2'000'000) - 1'000'000) /
         1e4;
}

Index file_rows() { return sized(10'000'000, 10'000'000); }

class ScratchFile {
 public:
  explicit ScratchFile(std::string_view extension = "")
      : path(std::filesystem::temp_directory_path() /
             fmt::format("tare-bench-{}{}", getpid(), extension)) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path.c_str()); }

  void write(std::string text, const std::function<std::string(Index)>& line_of) const {
    for (Index row = 0, rows = file_rows(); row < rows; ++row) text.append(line_of(row)) += '\n';
    detail::OutputFile file(path);
    file.write(text);
    file.commit();
  }

  const std::filesystem::path path;
};

double peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

// `is_right(result, row)` checks one row.
template <class Read, class Check>
void time_reader(benchmark::State& state, const ScratchFile& file, const Read& read,
                 const Check& is_right) {
  const ReadOptions options = {.threads = queue().threads()};
  const Index rows = file_rows();
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // Lowers this process's peak to what it holds now.
  const double before = peak_resident_bytes();
  {
    const auto result = read(file.path, options);
    state.counters["peak_bytes"] = peak_resident_bytes() - before;
    bool right = true;
    for (Index row = 0; row < rows && right; ++row) right = is_right(result, row);
    verify(right, "what was read is not what was written");
  }
  measure(state, [&] { benchmark::DoNotOptimize(read(file.path, options)); },
          {.bytes = static_cast<double>(std::filesystem::file_size(file.path))});
  report_rate(state, "rows", static_cast<double>(rows));
}

// The formats take a user, and then a user, item, value and time.
void log_reading(benchmark::State& state, const std::string& top, std::string_view user_format,
                 std::string_view row_format, std::string_view extension = "") {
  const auto user_of = [&](const DrawnRating& drawn) {
    return fmt::format(fmt::runtime(user_format), drawn.user);
  };
  const ScratchFile file(extension);
  file.write(top, [&](Index row) {
    const DrawnRating drawn(row);
    return fmt::format(fmt::runtime(row_format), user_of(drawn), drawn.item, drawn.value,
                       drawn.time);
  });
  time_reader(state, file, read_ratings, [&](const RatingLog& log, Index row) {
    const DrawnRating drawn(row);
    return log.user_ids.name(log.users.at(row)) == user_of(drawn) &&
           log.item_ids.name(log.items.at(row)) == std::to_string(drawn.item) &&
           log.values.at(row) == drawn.value && (log.times.empty() || log.times[row] == drawn.time);
  });
}

// Arrow's buffers in memory, as a data frame has them. The columns that are named hold int64 ids.
void frame_reading(benchmark::State& state, const std::vector<std::string>& integer_columns) {
  RatingLog log;
  for (Index row = 0, rows = file_rows(); row < rows; ++row) {
    const DrawnRating drawn(row);
    log.users.push_back(log.user_ids.add(std::to_string(drawn.user)));
    log.items.push_back(log.item_ids.add(std::to_string(drawn.item)));
    log.values.push_back(drawn.value);
    log.times.push_back(drawn.time);
  }
  ArrowArrayStream stream{};
  to_arrow(log, &stream, integer_columns);
  const DataFile frame(&stream, "the frame", {.threads = queue().threads()});
  const RatingLog found = frame.ratings();
  verify(found.users == log.users && found.user_ids == log.user_ids && found.items == log.items &&
             found.item_ids == log.item_ids && found.values == log.values &&
             found.times == log.times,
         "what was read is not what was written");
  measure(state, [&] { benchmark::DoNotOptimize(frame.ratings()); }, {});
  report_rate(state, "rows", static_cast<double>(log.size()));
}

void netflix_reading(benchmark::State& state) {
  constexpr Index kRowsPerMovie = 5000;
  const ScratchFile file;
  file.write("", [](Index row) {
    const std::string movie = row % kRowsPerMovie == 0 ? fmt::format("{}:\n", row) : "";
    return fmt::format("{}{},{},1970-01-{:02}", movie, DrawnRating(row).user, row % 5,
                       row % 31 + 1);
  });
  time_reader(state, file, read_ratings, [](const RatingLog& log, Index row) {
    return log.user_ids.name(log.users.at(row)) == std::to_string(DrawnRating(row).user) &&
           log.items.at(row) == row / kRowsPerMovie && log.times.at(row) == row % 31 * 86'400;
  });
}

constexpr int kDrawnColumns = 4;

bool is_drawn_row(const Table& table, Index row) {
  bool right = true;
  for (int column = 0; column < kDrawnColumns; ++column) {
    const auto number = static_cast<float>(table.columns.at(column).numbers.at(row));
    right &= number == static_cast<float>(drawn_number(row, column));
  }
  return right;
}

std::string drawn_row(std::string_view format, Index row) {
  return fmt::format(fmt::runtime(format), drawn_number(row, 0), drawn_number(row, 1),
                     drawn_number(row, 2), drawn_number(row, 3));
}

void table_reading(benchmark::State& state, const std::string& top) {
  const ScratchFile file;
  file.write(top, [](Index row) { return drawn_row("{},{},{},{}", row); });
  time_reader(state, file, read_table, is_drawn_row);
}

void npy_reading(benchmark::State& state) {
  const ScratchFile file;
  std::vector<float> values(file_rows() * kDrawnColumns);
  for (Index at = 0; at < std::ssize(values); ++at) {
    values[at] = static_cast<float>(drawn_number(at / kDrawnColumns, at % kDrawnColumns));
  }
  write_npy(file.path, MatrixView{values, file_rows(), kDrawnColumns});
  time_reader(state, file, read_table, is_drawn_row);
}

void weights_reading(benchmark::State& state) {
  const auto weight_of = [](Index row) {
    return std::abs(static_cast<float>(drawn_number(row, 0) / 7));
  };
  const ScratchFile file;
  file.write("weight\n", [&](Index row) { return fmt::to_string(weight_of(row)); });
  time_reader(state, file, read_weights, [&](const std::vector<float>& weights, Index row) {
    return weights.at(row) == weight_of(row);
  });
}

void libsvm_reading(benchmark::State& state) {
  const ScratchFile file;
  file.write("", [](Index row) { return drawn_row("{} 3:{} 50:{} 700:{}", row); });
  time_reader(state, file, read_libsvm, [](const LibsvmRows& rows, Index row) {
    return rows.labels.at(row) == static_cast<float>(drawn_number(row, 0)) &&
           rows.features.values.at(3 * row + 2) == static_cast<float>(drawn_number(row, 3));
  });
}

constexpr const char* kLogHeader = "user,item,rating,time\n";

const Case log_case("read_log",
                    [](auto& state) { log_reading(state, kLogHeader, "{}", "{},{},{},{}"); });
const Case text_ids_case("read_log_text_ids", [](auto& state) {
  log_reading(state, kLogHeader, "customer-{:x}", "\"{}\",{},{},{}");
});
const Case gzip_case("read_log_gzip", [](auto& state) {
  log_reading(state, kLogHeader, "{}", "{},{},{},{}", ".gz");
});
const Case matrix_market_case("read_matrix_market", [](auto& state) {
  const std::string banner = "%%MatrixMarket matrix coordinate real general\n";
  log_reading(state, fmt::format("{}480189 17770 {}\n", banner, file_rows()), "{}", "{} {} {}");
});
const Case frame_case("read_frame", [](auto& state) { frame_reading(state, {"user", "item"}); });
const Case frame_text_case("read_frame_text_ids", [](auto& state) { frame_reading(state, {}); });
const Case netflix_case("read_netflix", netflix_reading);
const Case table_case("read_table", [](auto& state) { table_reading(state, "a,b,c,d\n"); });
const Case arff_case("read_arff", [](auto& state) {
  table_reading(state,
                "@relation r\n@attribute a real\n@attribute b real\n@attribute c real\n"
                "@attribute d real\n@data\n");
});
const Case npy_case("read_npy", npy_reading);
const Case weights_case("read_weights", weights_reading);
const Case libsvm_case("read_libsvm", libsvm_reading);

}  // namespace
}  // namespace tare::bench
