#include "tare/model_note.hpp"

#include <cstring>
#include <fstream>

#include "core/atomic_file.hpp"
#include "core/checksum.hpp"
#include "core/model_file.hpp"

namespace tare {
namespace {

constexpr std::string_view kNoteSection = "note";

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Takes fields off the front of a model without loading it. Past the end they are empty, or 0.
class Skimmer {
 public:
  explicit Skimmer(const ModelSource& source) : memory_(source.bytes()) {
    if (!memory_) file_.open(source.path(), std::ios::binary | std::ios::ate);
    size_ = memory_ ? memory_->size() : file_ ? static_cast<std::uint64_t>(file_.tellg()) : 0;
  }

  bool ended() const { return at_ == size_; }

  bool skip(std::uint64_t count) {
    const bool fits = count <= size_ - at_;
    at_ = fits ? at_ + count : size_;
    return fits;
  }

  std::string take(std::uint64_t count) {
    const std::uint64_t start = at_;
    if (!skip(count)) return {};
    if (memory_) return std::string(as_text(memory_->subspan(start, count)));
    std::string text(count, '\0');
    file_.seekg(static_cast<std::streamoff>(start)).read(text.data(), std::ssize(text));
    return text;
  }

  template <class T>
  T take_value() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  std::optional<std::span<const std::byte>> memory_;
  std::ifstream file_;
  std::uint64_t size_ = 0;
  std::uint64_t at_ = 0;
};

}  // namespace

// The note is one more section, in the place of the checksum, which then goes on over it.
std::vector<std::byte> bytes_with_note(const Model& model, std::string_view note) {
  std::vector<std::byte> bytes = model.bytes();
  if (note.empty()) return bytes;
  std::uint32_t checksum = 0;
  std::memcpy(&checksum, &bytes[bytes.size() - sizeof checksum], sizeof checksum);
  bytes.resize(bytes.size() - sizeof checksum);
  const auto append = [&](std::span<const std::byte> added) {
    checksum = detail::extend_checksum(checksum, as_text(added));
    bytes.insert(bytes.end(), added.begin(), added.end());
  };
  const auto append_value = [&](auto value) { append(std::as_bytes(std::span(&value, 1))); };
  append_value(static_cast<std::uint32_t>(kNoteSection.size()));
  append(std::as_bytes(std::span(kNoteSection)));
  append_value(detail::ElementType::bytes);
  append_value(std::uint64_t{note.size()});
  append(std::as_bytes(std::span(note)));
  append_value(checksum);
  return bytes;
}

void save_with_note(const Model& model, const std::filesystem::path& path, std::string_view note) {
  if (note.empty()) return model.save(path);
  detail::AtomicFile file(path);
  file.write(as_text(bytes_with_note(model, note)));
  file.commit();
}

std::string read_note(const ModelSource& source) {
  Skimmer model(source);
  model.skip(detail::kModelMagic.size() + sizeof(std::uint32_t));  // And the format's version.
  model.skip(model.take_value<std::uint32_t>());                   // The kind.
  while (!model.ended()) {
    const std::string name = model.take(model.take_value<std::uint32_t>());
    model.skip(sizeof(detail::ElementType));
    const auto size = model.take_value<std::uint64_t>();
    if (name == kNoteSection) return model.take(size);
    model.skip(size);
  }
  return {};
}

bool is_model_file(const ModelSource& source) {
  return Skimmer(source).take(detail::kModelMagic.size()) == detail::kModelMagic;
}

}  // namespace tare
