#include "tare/io.hpp"

#include "core/host_memory.hpp"
#include "data/shares.hpp"
#include "io/readers.hpp"

namespace tare {
namespace detail {

// A file of any format.
class AnyFile : public FileText {
 public:
  AnyFile(const std::filesystem::path& path, ReadOptions options)
      : FileText(path, std::move(options)) {
    if (!is_npy(*this)) decode();
    fill = is_npy(*this)             ? fill_from_npy
           : is_matrix_market(*this) ? fill_from_matrix_market
           : is_netflix(*this)       ? fill_from_netflix
           : is_arff(*this)          ? fill_from_arff
                                     : nullptr;
  }

  // A reader says beforehand what its rows need, but what the distinct ids need shows only on the
  // way.
  template <class Parse>
  auto read(const Parse& parse) const {
    return team().together([&] {
      try {
        return parse();
      } catch (const std::bad_alloc&) {
        throw OutOfMemory(fmt::format("reading {} needs more than the {:.0f} MiB that there are",
                                      name(), usable_memory() / kMebibyte));
      }
    });
  }

  Table filled() const {
    Table table = fill(*this);
    require(table.rows() > 0, "{} has no rows", name());
    return table;
  }

  RatingLog log(Kind kind) const {
    return read(
        [&] { return fill != nullptr ? log_of(*this, filled(), kind) : parse_log(*this, kind); });
  }

  std::array<std::vector<float>, 3> weights() const {
    return read([&] {
      return fill != nullptr ? std::array<std::vector<float>, 3>{weights_of(*this, filled())}
                             : parse_weights(*this);
    });
  }

  std::vector<float> lined_up(std::vector<float> share, std::int64_t rows,
                              std::string_view data_name) const {
    return read([&] {
      const std::int64_t wanted = team().sum(rows);
      // pandas calls a column that has no name 0.
      const bool named =
          team().sum(std::ssize(share)) == wanted + 1 && trimmed(line(begin())) == "0";
      if (named && team().leads() && !share.empty()) share.erase(share.begin());
      const std::int64_t count = team().sum(std::ssize(share));
      require(count == wanted, "{} has {} weights, but {} has {} rows", name(), count, data_name,
              wanted);
      return team().alone() ? std::move(share) : reshare(team(), share, rows);
    });
  }

  // `place` moves a column to the processes that have its rows.
  template <class Place>
  LogWeights log_weights(const Place& place) const {
    return read([&] {
      std::array<std::vector<float>, 3> columns = weights();
      const auto side = [&](std::vector<float>& own) {
        return team().any(!own.empty() && own != columns[0]) ? Array(place(std::move(own)))
                                                             : Array<float>();
      };
      LogWeights all{.user_weights = side(columns[1]), .item_weights = side(columns[2])};
      all.weights = Array(place(std::move(columns[0])));
      return all;
    });
  }

  FillTable fill = nullptr;  // Null for separated cells and libsvm.
};

}  // namespace detail

using detail::AnyFile;
using detail::Kind;

struct DataFile::Content : AnyFile {
  using AnyFile::AnyFile;
};

DataFile::DataFile(const std::filesystem::path& path, ReadOptions options) {
  const std::shared_ptr<Communicator> communicator = options.communicator;
  detail::Team(communicator.get()).together([&] {
    content_ = std::make_shared<const Content>(path, std::move(options));
  });
}

const std::string& DataFile::name() const { return content_->name(); }

bool DataFile::is_rating_log() const {
  using namespace detail;
  const AnyFile& file = *content_;
  if (is_libsvm()) return false;
  if (!file.options().log_columns.empty() || is_netflix(file)) return true;
  if (is_npy(file)) return false;
  const Layout layout =
      file.fill != nullptr ? layout_of(file.filled(), Kind::log) : detect_layout(file, Kind::log);
  return find_role(layout.names, user_role) && find_role(layout.names, item_role);
}

bool DataFile::is_libsvm() const {
  return !content_->options().label_column.empty() ||
         (content_->fill == nullptr && looks_like_libsvm(*content_));
}

RatingLog DataFile::ratings() const { return content_->log(Kind::log); }

Table DataFile::table() const {
  const AnyFile& file = *content_;
  return file.read(
      [&] { return file.fill != nullptr ? table_of(file, file.filled()) : parse_table(file); });
}

std::vector<float> DataFile::weights() const { return std::move(content_->weights()[0]); }

std::vector<float> DataFile::weights(std::int64_t rows, std::string_view data_name) const {
  return content_->lined_up(weights(), rows, data_name);
}

LogWeights DataFile::log_weights() const { return content_->log_weights(std::identity()); }

LogWeights DataFile::log_weights(std::int64_t rows, std::string_view data_name) const {
  return content_->log_weights([&](std::vector<float> share) {
    return content_->lined_up(std::move(share), rows, data_name);
  });
}

LibsvmRows DataFile::libsvm() const {
  const AnyFile& file = *content_;
  const bool dense = !file.options().label_column.empty() && !looks_like_libsvm(file);
  return file.read([&] { return dense ? libsvm_of(file, table()) : parse_libsvm(file); });
}

MultilabelRows DataFile::multilabel() const {
  return content_->read([&] { return parse_multilabel(*content_); });
}

void DataFile::write_split(View<std::uint8_t> held_out, const std::filesystem::path& kept_path,
                           const std::filesystem::path& held_out_path) const {
  const AnyFile& file = *content_;
  file.team().require_alone("splitting a file");
  const detail::Split split{held_out.to_vector(), {kept_path, held_out_path}};
  if (file.fill == nullptr) return detail::write_split(file, split);
  detail::write_split(file, file.filled(), split);
}

RatingLog detail::read_edges(const std::filesystem::path& path, const ReadOptions& options) {
  return AnyFile(path, options).log(Kind::edges);
}

Ids read_ids(const std::filesystem::path& path, const ReadOptions& options) {
  ReadOptions alone = options;
  alone.communicator = nullptr;
  const AnyFile file(path, alone);
  return file.read(
      [&] { return file.fill != nullptr ? ids_of(file, file.filled()) : parse_ids(file); });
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
