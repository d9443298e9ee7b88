// Readers of the files that word vectors are tested on.

#include "tare/word_vectors.hpp"

#include "io/file_text.hpp"
#include "io/values.hpp"

namespace tare {
namespace {

using namespace detail;
using LineWords = std::vector<std::string_view>;

/// Tabs or commas part the fields if they give `expected` of them, so that a word may hold spaces.
LineWords split_fields(std::string_view line, std::size_t expected) {
  LineWords fields;
  for (const char separator : {'\t', ','}) {
    if (std::ranges::count(line, separator) + 1 != static_cast<Index>(expected)) continue;
    for (std::size_t begin = 0; begin <= line.size();) {
      const std::size_t end = std::min(line.find(separator, begin), line.size());
      fields.push_back(trimmed(line.substr(begin, end - begin)));
      begin = end + 1;
    }
    return fields;
  }
  for (std::string_view field; !(field = take_word(line)).empty();) fields.push_back(field);
  return fields;
}

/// The lines that are not blank, comments or section titles. `form` says what one should hold.
std::vector<LineWords> read_lines(FileText& file, std::size_t expected, std::string_view form) {
  file.team().require_alone("reading a test of word vectors");
  file.decode();
  std::vector<LineWords> lines;
  for (const char* at = file.begin(); at < file.end(); at = file.next_line(at)) {
    const std::string_view line = trimmed({at, file.next_line(at)});
    if (line.empty() || line[0] == '#' || line[0] == ':') continue;
    lines.push_back(split_fields(line, expected));
    if (lines.back().size() != expected) file.refuse_at(at, "{} is not {}", shown(line), form);
  }
  require(!lines.empty(), "{} has no line of {}", file.name(), form);
  return lines;
}

}  // namespace

std::vector<WordPair> read_word_pairs(const std::filesystem::path& path,
                                      const ReadOptions& options) {
  FileText file(path, options);
  const std::vector<LineWords> lines = read_lines(file, 3, "two words and a number");
  std::vector<WordPair> pairs;
  for (const LineWords& fields : lines) {
    const double similarity = parse_number(fields[2]);
    if (!std::isnan(similarity)) {
      pairs.push_back({std::string(fields[0]), std::string(fields[1]), similarity});
    } else if (&fields != &lines.front() || is_missing(fields[2])) {
      file.refuse_at(fields[0].data(), "{} is not a number", shown(fields[2]));
    }
  }
  return pairs;
}

std::vector<Analogy> read_analogies(const std::filesystem::path& path, const ReadOptions& options) {
  FileText file(path, options);
  std::vector<Analogy> analogies;
  for (const LineWords& words : read_lines(file, 4, "four words")) {
    analogies.push_back({std::string(words[0]), std::string(words[1]), std::string(words[2]),
                         std::string(words[3])});
  }
  return analogies;
}

}  // namespace tare
