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

// Takes fields off the front of the bytes [next, end).
struct ModelReader::Cursor {
  const ModelReader& file;
  std::uint64_t next;
  std::uint64_t end;

  // Returns where they start.
  std::uint64_t skip(std::uint64_t bytes) {
    require(next <= end && bytes <= end - next, "{} is damaged: it is cut short", file.name());
    return std::exchange(next, next + bytes);
  }

  template <class T>
  T take() {
    T value{};
    file.read(skip(sizeof value), {reinterpret_cast<char*>(&value), sizeof value});
    return value;
  }

  std::string take_text(std::uint64_t bytes) {
    const std::uint64_t start = skip(bytes);
    std::string text(bytes, '\0');
    file.read(start, text);
    return text;
  }
};

ModelReader::Cursor ModelReader::open(const ModelSource& source) {
  file_name_ = source.path().empty() ? "the model in memory" : source.path().string();
  std::uint64_t size = 0;
  if (const auto given = source.bytes()) {
    given_ = *given;
    size = given_.size();
  } else {
    std::error_code error;
    size = std::filesystem::file_size(source.path(), error);
    require(!error, "cannot read {}: {}", file_name_, error.message());
    stream_ = std::make_shared<std::ifstream>(source.path(), std::ios::binary);
    if (!*stream_) refuse("cannot read {}: {}", file_name_, std::generic_category().message(errno));
  }
  Cursor header{*this, 0, std::min<std::uint64_t>(size, kLongestHeader)};
  require(size >= kModelMagic.size() && header.take_text(kModelMagic.size()) == kModelMagic,
          "{} is not a Tare model file, or is damaged", file_name_);
  const auto version = header.take<std::uint32_t>();
  require(version >= 1 && version <= kFormatVersion,
          "{} is damaged or needs a later Tare: its format is {}, and this version reads up to {}",
          file_name_, version, kFormatVersion);
  kind_ = header.take_text(header.take<std::uint32_t>());
  return {*this, header.next, size};
}

std::string ModelReader::kind_of(const ModelSource& source) {
  ModelReader file;
  file.open(source);
  return file.kind_;
}

ModelReader::ModelReader(const ModelSource& source) {
  Cursor body = open(source);
  body.end -= sizeof(std::uint32_t);
  verify_checksum(body.end);
  while (body.next != body.end) {
    const std::string name = body.take_text(body.take<std::uint32_t>());
    const auto type = ElementType{body.take<std::uint32_t>()};
    const auto bytes = body.take<std::uint64_t>();
    verify(sections_.emplace(name, Section{type, body.skip(bytes), bytes}).second, name);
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
  return Cursor{*this, found.start, found.start + found.bytes}.take_text(found.bytes);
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

std::string model_kind(const ModelSource& source) { return detail::ModelReader::kind_of(source); }

}  // namespace tare
