#include "tare/io.hpp"

#include "io/other_formats.hpp"
#include "io/readers.hpp"

namespace tare {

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

  template <class Result>
  Result in_shares(Result (*parse)(const FileText&)) const {
    return team().together([&] { return parse(*this); });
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
RatingLog DataFile::ratings() const { return content_->in_shares(detail::parse_ratings); }
Table DataFile::table() const { return content_->in_shares(detail::parse_table); }
std::vector<float> DataFile::weights() const { return content_->in_shares(detail::parse_weights); }
LibsvmRows DataFile::libsvm() const { return detail::parse_libsvm(*content_); }
MultilabelRows DataFile::multilabel() const { return detail::parse_multilabel(*content_); }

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

LibsvmRows read_libsvm(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).libsvm();
}

MultilabelRows read_multilabel(const std::filesystem::path& path, const ReadOptions& options) {
  return DataFile(path, options).multilabel();
}

}  // namespace tare
