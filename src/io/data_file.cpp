#include "tare/io.hpp"

#include "core/host_memory.hpp"
#include "io/other_formats.hpp"
#include "io/readers.hpp"

namespace tare {

namespace {

// A reader says beforehand what its rows need, but what the distinct ids need shows only on the
// way.
template <class Result>
Result read_with(Result (*parse)(const detail::FileText&), const detail::FileText& text) {
  return text.team().together([&] {
    try {
      return parse(text);
    } catch (const std::bad_alloc&) {
      throw OutOfMemory(fmt::format("reading {} needs more than the {:.0f} MiB that there are",
                                    text.name(), detail::usable_memory() / detail::kMebibyte));
    }
  });
}

}  // namespace

struct DataFile::Content : detail::FileText {
  Content(const std::filesystem::path& path, ReadOptions options)
      : FileText(path, std::move(options)) {
    using namespace detail;
    if (std::optional<std::string> csv = csv_of_npy(*this)) {
      replace_with_csv(std::move(*csv), false);
      return;
    }
    decode();
    for (const auto convert : {csv_of_matrix_market, csv_of_netflix, csv_of_arff}) {
      if (std::optional<std::string> csv = convert(*this)) {
        replace_with_csv(std::move(*csv), true);
        return;
      }
    }
  }
};

DataFile::DataFile(const std::filesystem::path& path, ReadOptions options) {
  const std::shared_ptr<Communicator> communicator = options.communicator;
  detail::Team(communicator.get()).together([&] {
    content_ = std::make_shared<const Content>(path, std::move(options));
  });
}

bool DataFile::is_rating_log() const {
  return !is_libsvm() && detail::names_log_columns(*content_);
}
bool DataFile::is_libsvm() const { return detail::looks_like_libsvm(*content_); }
RatingLog DataFile::ratings() const { return read_with(detail::parse_ratings, *content_); }
Table DataFile::table() const { return read_with(detail::parse_table, *content_); }
std::vector<float> DataFile::weights() const { return read_with(detail::parse_weights, *content_); }
LogWeights DataFile::log_weights() const { return read_with(detail::parse_log_weights, *content_); }
LibsvmRows DataFile::libsvm() const { return read_with(detail::parse_libsvm, *content_); }
MultilabelRows DataFile::multilabel() const {
  return read_with(detail::parse_multilabel, *content_);
}

void DataFile::write_split(View<std::uint8_t> held_out, const std::filesystem::path& kept_path,
                           const std::filesystem::path& held_out_path) const {
  content_->team().require_alone("splitting a file");
  detail::write_log_split(*content_, held_out.to_vector(), kept_path, held_out_path);
}

RatingLog read_ratings(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).ratings();
}

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).table();
}

std::vector<float> read_weights(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).weights();
}

LogWeights read_log_weights(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).log_weights();
}

LibsvmRows read_libsvm(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).libsvm();
}

MultilabelRows read_multilabel(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).multilabel();
}

}  // namespace tare
