#include "core/model_file.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "core/checks.hpp"
#include "core/checksum.hpp"
#include "core/model_kinds.hpp"

namespace tare {
namespace detail {
namespace {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

constexpr std::uint32_t kFormatVersion = 1;
constexpr std::size_t kLongestHeader = 256;
// The checksum finds a piece in the cache, or leaves it there for the write.
constexpr std::size_t kPieceBytes = 512 << 10;

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Takes fields off the front of a file's bytes.
struct Cursor {
  std::string_view rest;
  const std::string& file_name;

  std::string_view take(std::uint64_t count) {
    require(count <= rest.size(), "{} is damaged: it is cut short", file_name);
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <class T>
  T take_value() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string_view take_name() { return take(take_value<std::uint32_t>()); }

  // Returns the kind.
  std::string_view take_header() {
    require(rest.starts_with(kModelMagic), "{} is not a Tare model file, or is damaged", file_name);
    take(kModelMagic.size());
    const auto version = take_value<std::uint32_t>();
    require(
        version >= 1 && version <= kFormatVersion,
        "{} is damaged or needs a later Tare: its format is {}, and this version reads up to {}",
        file_name, version, kFormatVersion);
    return take_name();
  }
};

std::string name_of(const ModelSource& source) {
  return source.path().empty() ? "the model in memory" : source.path().string();
}

// The source's bytes. Those of a file, up to `most`, are read into `bytes`.
std::string_view read_start(const ModelSource& source, std::uintmax_t most, std::string& bytes) {
  if (const auto given = source.bytes()) {
    return {reinterpret_cast<const char*>(given->data()), given->size()};
  }
  const std::filesystem::path& path = source.path();
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  require(!error, "cannot read {}: {}", path.string(), error.message());
  bytes.resize(std::min(size, most));
  std::ifstream file(path, std::ios::binary);
  if (!file.read(bytes.data(), std::ssize(bytes))) {
    refuse("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  }
  return bytes;
}

}  // namespace

ModelWriter::ModelWriter(const ModelTarget& target, std::string_view kind) {
  if (const auto* path = std::get_if<std::filesystem::path>(&target)) {
    file_.emplace(*path);
  } else {
    memory_ = std::get<std::vector<std::byte>*>(target);
  }
  require(std::ranges::count(kModelKinds, kind) == 1, "'{}' is not a kind of model", kind);
  write(kModelMagic);
  write(bytes_of(kFormatVersion));
  write(bytes_of(static_cast<std::uint32_t>(kind.size())));
  write(kind);
}

void ModelWriter::write(std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const std::string_view piece = bytes.substr(done, kPieceBytes);
    checksum_ = extend_checksum(checksum_, piece);
    if (file_) {
      file_->write(piece);
    } else {
      const auto added = std::as_bytes(std::span(piece));
      memory_->insert(memory_->end(), added.begin(), added.end());
    }
  }
}

void ModelWriter::put_header(std::string_view name, ElementType type, std::uint64_t bytes) {
  write(bytes_of(static_cast<std::uint32_t>(name.size())));
  write(name);
  write(bytes_of(type));
  write(bytes_of(bytes));
}

void ModelWriter::put_ids(std::string_view name, const Ids& ids) {
  std::string text;
  std::vector<std::int64_t> ends(ids.size());
  for (std::int32_t index = 0; index < ids.size(); ++index) {
    ends[index] = std::ssize(text.append(ids.name(index)));
  }
  put(fmt::format("{}.text", name), text);
  put(fmt::format("{}.ends", name), ends);
}

void ModelWriter::commit() {
  const std::uint32_t checksum = checksum_;
  write(bytes_of(checksum));
  if (file_) file_->commit();
}

ModelReader::ModelReader(const ModelSource& source)
    : file_name_(name_of(source)), kind_(model_kind(source)) {
  std::uint64_t end = 0;
  if (const auto given = source.bytes()) {
    given_ = *given;
    end = given_.size();
  } else {
    stream_ = std::make_shared<std::ifstream>(source.path(), std::ios::binary | std::ios::ate);
    require(stream_->good(), "cannot read {}", file_name_);
    end = static_cast<std::uint64_t>(stream_->tellg());
  }
  std::uint64_t next = 0;
  const auto skip = [&](std::uint64_t bytes) {
    require(bytes <= end - next, "{} is damaged: it is cut short", file_name_);
    return std::exchange(next, next + bytes);
  };
  const auto take = [&]<class T>(T value) {
    read(skip(sizeof value), {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  };
  end -= std::min<std::uint64_t>(end, sizeof(std::uint32_t));
  verify_checksum(end);
  skip(kModelMagic.size() + 2 * sizeof(std::uint32_t) + kind_.size());
  while (next < end) {
    const std::uint32_t length = take(std::uint32_t{});
    const std::uint64_t start = skip(length);
    std::string name(length, '\0');
    read(start, name);
    const auto type = static_cast<ElementType>(take(std::uint32_t{}));
    const std::uint64_t bytes = take(std::uint64_t{});
    verify(sections_.emplace(name, Section{type, skip(bytes), bytes}).second, name);
  }
}

void ModelReader::read(std::uint64_t start, std::span<char> to) const {
  if (stream_ == nullptr) {
    std::ranges::copy(given_.subspan(start, to.size()), std::as_writable_bytes(to).begin());
  } else if (!stream_->seekg(static_cast<std::streamoff>(start)).read(to.data(), std::ssize(to))) {
    refuse("cannot read {}: {}", file_name_,
           stream_->eof() ? "it was cut short" : std::generic_category().message(errno));
  }
}

void ModelReader::verify_checksum(std::uint64_t body_bytes) const {
  std::string piece;
  std::uint32_t checksum = 0;
  for (std::uint64_t done = 0; done < body_bytes; done += piece.size()) {
    piece.resize(std::min<std::uint64_t>(kPieceBytes, body_bytes - done));
    read(done, piece);
    checksum = extend_checksum(checksum, piece);
  }
  piece.resize(sizeof checksum);
  read(body_bytes, piece);
  require(piece == bytes_of(checksum), "{} is damaged or cut short: its checksum does not match",
          file_name_);
}

void ModelReader::require_kind(std::string_view expected) const {
  require(kind_ == expected, "{} holds a model of kind '{}', not '{}'", file_name_, kind_,
          expected);
}

void ModelReader::verify(bool valid, std::string_view name) const {
  require(valid, "{} is damaged or needs a later Tare: its section '{}' is missing or invalid",
          file_name_, name);
}

const ModelReader::Section& ModelReader::section(std::string_view name, ElementType type,
                                                 std::size_t element_size) const {
  const auto found = sections_.find(name);
  verify(found != sections_.end() && found->second.type == type &&
             found->second.bytes % element_size == 0,
         name);
  return found->second;
}

std::string ModelReader::get_text(std::string_view name) const {
  const Section& found = section(name, ElementType::bytes, 1);
  std::string text(found.bytes, '\0');
  read(found.start, text);
  return text;
}

Ids ModelReader::get_ids(std::string_view name) const {
  const std::string stored = get_text(fmt::format("{}.text", name));
  const std::string_view text = stored;
  Ids ids;
  std::int64_t begin = 0;
  for (const std::int64_t end : get<std::int64_t>(fmt::format("{}.ends", name))) {
    verify(begin <= end && end <= std::ssize(text), name);
    const std::int32_t next = ids.size();
    verify(ids.add(text.substr(begin, end - begin)) == next, name);
    begin = end;
  }
  return ids;
}

}  // namespace detail

std::optional<std::span<const std::byte>> ModelSource::bytes() const {
  std::error_code error;
  if (!bytes_ && (path_ == "-" || std::filesystem::is_other(path_, error))) {
    std::ifstream pipe(path_ == "-" ? "/dev/stdin" : path_, std::ios::binary);
    std::vector<std::byte> all;
    // A first piece shows whether it is a model at all, since a device may never end.
    for (std::size_t piece = detail::kLongestHeader; pipe; piece = all.size()) {
      const std::size_t size = all.size();
      all.resize(size + piece);
      char* start = reinterpret_cast<char*>(all.data());
      pipe.read(start + size, static_cast<std::streamsize>(piece));
      all.resize(size + pipe.gcount());
      if (!std::string_view(start, all.size()).starts_with(detail::kModelMagic)) break;
    }
    bytes_ = std::move(all);
  }
  if (!bytes_) return std::nullopt;
  return std::span(bytes_->data(), bytes_->size());
}

std::string model_kind(const ModelSource& source) {
  std::string storage;
  const std::string_view start = detail::read_start(source, detail::kLongestHeader, storage);
  return std::string(detail::Cursor{start, detail::name_of(source)}.take_header());
}

}  // namespace tare
