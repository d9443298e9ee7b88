#pragma once

// The .tare container: a kind, then named and typed arrays, then a checksum. Every model is stored
// this way; docs/formats.md gives the bytes. Readers skip sections that they do not know, so a
// model can gain optional sections without a new format version.

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "tare/ids.hpp"
#include "tare/model_file.hpp"

#include "core/atomic_file.hpp"

namespace tare::detail {

enum class ElementType : std::uint32_t { bytes = 1, int32, int64, float32, float64 };

template <class T>
constexpr ElementType element_type() {
  if constexpr (std::is_same_v<T, char>)
    return ElementType::bytes;
  else if constexpr (std::is_same_v<T, std::int32_t>)
    return ElementType::int32;
  else if constexpr (std::is_same_v<T, std::int64_t>)
    return ElementType::int64;
  else if constexpr (std::is_same_v<T, float>)
    return ElementType::float32;
  else {
    static_assert(std::is_same_v<T, double>);
    return ElementType::float64;
  }
}

/// As in PNG, the high bit and the line ends expose a transfer that treated the file as text.
inline constexpr std::string_view kModelMagic = "\x89TARE\r\n\n";

/// A file, or bytes in memory to append to.
using ModelTarget = std::variant<std::filesystem::path, std::vector<std::byte>*>;

class ModelWriter {
 public:
  ModelWriter(const ModelTarget& target, std::string_view kind);

  /// Adds a vector, string or span on the host.
  template <class Range>
  void put(std::string_view name, const Range& values) {
    open_section<std::remove_cv_t<typename Range::value_type>>(name, values.size());
    append(values);
  }

  /// Starts a section of `count` elements, which calls to `append` must then give.
  template <class T>
  void open_section(std::string_view name, std::size_t count) {
    put_header(name, element_type<T>(), count * sizeof(T));
  }

  template <class Range>
  void append(const Range& values) {
    write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(*values.data())});
  }

  template <class T>
  void put_value(std::string_view name, T value) {
    put(name, std::span<const T>(&value, 1));
  }

  void put_ids(std::string_view name, const Ids& ids);
  /// The file appears only now.
  void commit();

 private:
  void put_header(std::string_view name, ElementType type, std::uint64_t bytes);
  void write(std::string_view bytes);

  std::optional<AtomicFile> file_;
  std::vector<std::byte>* memory_ = nullptr;
  std::uint32_t checksum_ = 0;
};

/// Every method throws `InvalidInput`, naming the file, for anything that is not as expected.
class ModelReader {
 public:
  /// Verifies the checksum. Sections are read when they are asked for, so a file may outgrow
  /// memory.
  explicit ModelReader(const ModelSource& source);
  ModelReader(const ModelReader&) = delete;
  ModelReader& operator=(const ModelReader&) = delete;

  /// What messages call the source.
  const std::string& name() const { return file_name_; }
  const std::string& kind() const { return kind_; }
  void require_kind(std::string_view expected) const;
  bool has(std::string_view name) const { return sections_.contains(name); }

  /// The number of a section's elements.
  template <class T>
  std::int64_t count(std::string_view name) const {
    return static_cast<std::int64_t>(section(name, element_type<T>(), sizeof(T)).bytes / sizeof(T));
  }

  template <class T>
  std::vector<T> get_part(std::string_view name, std::int64_t first, std::int64_t size) const {
    verify(first >= 0 && size >= 0 && size <= count<T>(name) - first, name);
    std::vector<T> values(size);
    read(sections_.find(name)->second.start + first * sizeof(T),
         {reinterpret_cast<char*>(values.data()), size * sizeof(T)});
    return values;
  }

  template <class T>
  std::vector<T> get(std::string_view name) const {
    return get_part<T>(name, 0, count<T>(name));
  }

  /// An array that must have `size` elements.
  template <class T>
  std::vector<T> get(std::string_view name, std::int64_t size) const {
    verify(count<T>(name) == size, name);
    return get_part<T>(name, 0, size);
  }

  template <class T>
  T get_value(std::string_view name) const {
    return get<T>(name, 1).front();
  }

  std::string get_text(std::string_view name) const;
  Ids get_ids(std::string_view name) const;
  /// Refuses the file, naming a section, unless `valid`.
  void verify(bool valid, std::string_view name) const;

  /// Reads only the start.
  static std::string kind_of(const ModelSource& source);

 private:
  struct Cursor;
  struct Section {
    ElementType type;
    std::uint64_t start;
    std::uint64_t bytes;
  };

  ModelReader() = default;

  /// Reads the kind, and returns the bytes after it.
  Cursor open(const ModelSource& source);
  const Section& section(std::string_view name, ElementType type, std::size_t element_size) const;
  void read(std::uint64_t start, std::span<char> to) const;
  void verify_checksum(std::uint64_t body_bytes) const;

  std::string file_name_;
  std::span<const std::byte> given_;
  std::shared_ptr<std::istream> stream_;  // Null if the bytes are the caller's.
  std::string kind_;
  std::map<std::string, Section, std::less<>> sections_;
};

}  // namespace tare::detail
