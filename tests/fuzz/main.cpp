// libFuzzer's entry points, for the target that TARE_FUZZ_TARGET names.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "fuzz/targets.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);
// NOLINTEND(readability-identifier-naming)

namespace {

const tare::test::FuzzTarget& target =
    *std::ranges::find(tare::test::kFuzzTargets, TARE_FUZZ_TARGET, &tare::test::FuzzTarget::name);

struct Section {
  std::size_t begin;  // Of its name.
  std::size_t data;   // After its byte count.
  std::size_t end;
};

// As many of a model file's sections as lie within it. docs/formats.md has the layout.
std::vector<Section> sections_of(const std::string& file) {
  const auto length_at = [&](std::size_t at) {
    std::uint32_t length = 0;
    if (at + sizeof length <= file.size()) std::memcpy(&length, &file[at], sizeof length);
    return std::size_t{length};
  };
  std::vector<Section> sections;
  for (std::size_t at = 16 + length_at(12);; at = sections.back().end) {
    const std::size_t data = at + 4 + length_at(at) + 4 + 8;
    const std::size_t end = data + length_at(data - 8);
    if (end > file.size()) return sections;
    sections.push_back({at, data, end});
  }
}

// Mutates or removes one section and keeps the file around it whole, which blind changes rarely do.
void mutate_section(std::string& file, const Section& section, std::minstd_rand& random) {
  constexpr std::size_t kMostGrowth = 32;
  if (random() % 8 == 0) {
    file.erase(section.begin, section.end - section.begin);
    return;
  }
  const std::size_t before = section.end - section.data;
  std::string data = file.substr(section.data, before) + std::string(kMostGrowth, 0);
  const std::size_t mutated =
      LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(data.data()), before, data.size());
  const std::uint64_t after = random() % 4 == 0 ? mutated : before;
  file.replace(section.data, before, data, 0, after);
  std::memcpy(&file[section.data - sizeof after], &after, sizeof after);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (target.name != "models" || random() % 8 == 0) {
    size = LLVMFuzzerMutate(data, size, most);
    // An input that is repeated costs a thousand others, so few keep that mark.
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    const bool unmark = bytes.ends_with(tare::test::kRepeatMark) && random() % 200 != 0;
    return unmark ? size - tare::test::kRepeatMark.size() : size;
  }
  std::string file(reinterpret_cast<const char*>(data), size);
  const std::vector<Section> sections = sections_of(file);
  if (sections.empty()) return LLVMFuzzerMutate(data, size, most);
  mutate_section(file, sections[random() % sections.size()], random);
  return file.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)
