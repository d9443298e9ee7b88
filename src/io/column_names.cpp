#include "io/column_names.hpp"

#include <algorithm>
#include <vector>

#include "io/file_text.hpp"

namespace tare::detail {
namespace {

// For each role, the likeliest first.
constexpr std::array<std::string_view, 4> kUsualNames = {
    "user uid customer cust member visitor reviewer client account username",
    "item iid movie product artist song track book isbn asin film article business anime game "
    "video sku",
    "rating ratings bookrating stars score overall value count plays playcount clicks quantity "
    "weight label",
    "time timestamp ts datetime date unixtime timestampms ratedat createdat eventtime ratingdate "
    "unixreviewtime"};

// "User-ID", "userId" and "user_id:token" all become "user".
std::string stem_of(std::string_view name) {
  std::string stem = lowered(name.substr(0, name.find(':')));
  std::erase_if(stem, [](char byte) { return !is_letter(byte) && !is_digit(byte); });
  for (const std::string_view suffix : {"id", "ids", "idx", "index"}) {
    if (stem.size() > suffix.size() + 1 && stem.ends_with(suffix)) {
      return stem.substr(0, stem.size() - suffix.size());
    }
  }
  return stem;
}

}  // namespace

std::optional<int> find_role(std::span<const std::string> names, Role role) {
  std::vector<std::string> stems(names.size());
  std::ranges::transform(names, stems.begin(), stem_of);
  for (std::string_view usual = kUsualNames[role]; !usual.empty();) {
    const std::string_view word = take_word(usual);
    std::optional<int> found;
    for (int column = 0; column < std::ssize(names); ++column) {
      // Of "movie" and "movieId", the longer is the id.
      if (stems[column] == word && (!found || names[column].size() > names[*found].size()))
        found = column;
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<int> find_column(std::span<const std::string> names, std::string_view wanted) {
  Table table;
  for (const std::string& name : names) table.columns.push_back({.name = name});
  const Column* found = table.find(wanted);
  if (found == nullptr) return std::nullopt;
  return static_cast<int>(found - table.columns.data());
}

}  // namespace tare::detail
