#include "tare/io.hpp"

#include "core/host_memory.hpp"
#include "data/shares.hpp"
#include "io/arrow_files.hpp"
#include "io/readers.hpp"

namespace tare {
namespace detail {

// A file of any format.
class AnyFile : public FileText {
 public:
  AnyFile(const std::filesystem::path& path, ReadOptions options)
      : FileText(load_unless_folder(path, std::move(options))) {
    if (is_folder(path) || arrow_format_of(view())) {
      open_ = is_folder(path) ? open_arrow_folder(*this) : open_arrow_file(*this);
      return;
    }
    require_unpacked(name(), view());
    if (is_npy(*this)) {
      open_ = [](const FileText& bytes) { return in_memory(bytes, frame_of_npy(bytes)); };
      return;
    }
    decode();
    const auto fill = is_matrix_market(*this) ? fill_from_matrix_market
                      : is_netflix(*this)     ? fill_from_netflix
                      : is_arff(*this)        ? fill_from_arff
                                              : nullptr;
    if (fill == nullptr) return;
    open_ = [fill](const FileText& text) { return in_memory(text, frame_of(fill(text))); };
  }

  AnyFile(DataFrame frame, std::string name, ReadOptions options)
      : FileText(named(std::move(name), std::move(options))),
        open_([frame = std::move(frame)](const FileText& text) { return in_memory(text, frame); }) {
  }

  // Whether it is anything but separated cells or libsvm.
  bool is_typed() const { return open_ != nullptr; }
  TypedFile typed() const { return open_(*this); }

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

  Layout layout(Kind kind) const {
    return is_typed() ? layout_of(typed().head, kind) : detect_layout(*this, kind);
  }

  RatingLog log(Kind kind) const {
    return read([&] { return is_typed() ? log_of(*this, typed(), kind) : parse_log(*this, kind); });
  }

  Table table(bool as_numbers) const {
    return read(
        [&] { return is_typed() ? table_of(*this, typed(), as_numbers) : parse_table(*this); });
  }

  std::array<std::vector<float>, 3> weights() const {
    return read([&] { return is_typed() ? weights_of(*this, typed()) : parse_weights(*this); });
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

 private:
  static bool is_folder(const std::filesystem::path& path) {
    std::error_code unknown;  // Opening says what is wrong.
    return path != "-" && std::filesystem::is_directory(path, unknown);
  }

  static FileText load_unless_folder(const std::filesystem::path& path, ReadOptions options) {
    if (is_folder(path)) return named(path.string(), std::move(options));
    return {path, std::move(options), /*looks_first=*/true};
  }

  OpenTyped open_;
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

DataFile::DataFile(ArrowArrayStream* stream, std::string name, ReadOptions options) {
  const std::shared_ptr<Communicator> communicator = options.communicator;
  detail::Team(communicator.get()).together([&] {
    detail::DataFrame frame = detail::frame_of(stream, name);
    content_ =
        std::make_shared<const Content>(std::move(frame), std::move(name), std::move(options));
  });
}

const std::string& DataFile::name() const { return content_->name(); }

const ReadOptions& DataFile::options() const { return content_->options(); }

DataFile DataFile::with(ReadOptions options) const {
  auto content = std::make_shared<Content>(*content_);
  content->set_options(std::move(options));
  DataFile other = *this;
  other.content_ = std::move(content);
  return other;
}

std::vector<std::string> DataFile::log_columns() const {
  const detail::Layout layout = content_->layout(Kind::log);
  std::vector<std::string> names;
  for (const std::optional<int> column : find_read_columns(*content_, layout))
    names.push_back(column ? layout.names[*column] : "");
  return names;
}

bool DataFile::holds_integers(std::string_view column) const {
  if (!content_->is_typed()) return false;
  const detail::DataFrame head = content_->typed().head;
  const std::optional<int> found = detail::find_column(layout_of(head, Kind::table).names, column);
  return found && head.columns[*found].type.values().is_plain_integer();
}

bool DataFile::is_rating_log() const {
  using namespace detail;
  const AnyFile& file = *content_;
  if (is_libsvm()) return false;
  if (!file.options().log_columns.empty() || is_netflix(file)) return true;
  if (is_npy(file)) return false;
  const Layout layout = file.layout(Kind::log);
  return find_role(layout.names, user_role) && find_role(layout.names, item_role);
}

bool DataFile::is_libsvm() const {
  return !content_->options().label_column.empty() ||
         (!content_->is_typed() && looks_like_libsvm(*content_));
}

RatingLog DataFile::ratings() const { return content_->log(Kind::log); }

RatingLog DataFile::edges() const { return content_->log(Kind::edges); }

Table DataFile::table() const { return content_->table(/*as_numbers=*/false); }

Ids DataFile::ids() const {
  ReadOptions alone = options();
  alone.communicator = nullptr;
  AnyFile file = *content_;
  file.set_options(std::move(alone));
  return file.read([&] { return file.is_typed() ? ids_of(file, file.typed()) : parse_ids(file); });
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

LibsvmRows DataFile::libsvm() const { return libsvm(Ids()); }

LibsvmRows DataFile::libsvm(const Ids& only) const {
  const AnyFile& file = *content_;
  const bool dense =
      file.is_typed() || (!options().label_column.empty() && !looks_like_libsvm(file));
  detail::require(!dense || !options().label_column.empty(),
                  "{} is a table, and not libsvm rows; name its `label_column`", name());
  return file.read([&] {
    return dense ? libsvm_of(file, file.table(/*as_numbers=*/true), only) : parse_libsvm(file);
  });
}

MultilabelRows DataFile::multilabel() const {
  detail::require(!content_->is_typed(), "{} is a table, and multi-label libsvm rows are needed",
                  name());
  return content_->read([&] { return parse_multilabel(*content_); });
}

void DataFile::write_split(View<std::uint8_t> held_out, const std::filesystem::path& kept_path,
                           const std::filesystem::path& held_out_path) const {
  const AnyFile& file = *content_;
  file.team().require_alone("splitting a file");
  const detail::Split split{held_out.to_vector(), {kept_path, held_out_path}};
  if (!file.is_typed()) return detail::write_split(file, split);
  detail::write_split(file, file.typed(), split);
}

Ids read_ids(const std::filesystem::path& path, const ReadOptions& options) {
  ReadOptions alone = options;
  alone.communicator = nullptr;
  return DataFile(path, std::move(alone)).ids();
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
