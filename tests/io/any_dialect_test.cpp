// A random table in a random dialect reads back the same or is refused by a field's name, and the
// fields then make it read back the same.

#include <array>
#include <random>

#include "io/reading.hpp"

namespace tare::test {
namespace {

using AnyDialect = ReadingTest;

template <class T, std::size_t Size>
T one_of(std::mt19937_64& random, const std::array<T, Size>& choices) {
  return choices[random() % Size];
}

enum class Cells { whole, decimal, grouped, date, level, phrase };

// As it is written, and as `spelled` shows it.
struct Cell {
  std::string written;
  std::string meant;
};

Cell draw_cell(std::mt19937_64& random, Cells kind, bool decimal_comma) {
  const auto number = [&](std::string text, double value) {
    for (char& byte : text) {
      if (decimal_comma && (byte == '.' || byte == ',')) byte = byte == '.' ? ',' : '.';
    }
    return Cell{text, fmt::to_string(value)};
  };
  const auto text = [](const std::string& cell) { return Cell{cell, "[" + cell + "]"}; };
  const int drawn = static_cast<int>(random() % 400);
  switch (kind) {
    case Cells::whole:
      return number(std::to_string(drawn), drawn);
    case Cells::decimal:
      return number(fmt::format("{:.2f}", drawn / 4.0), drawn / 4.0);
    case Cells::grouped:
      return number(fmt::format("7,{:03}.5", drawn), 7000.5 + drawn);
    case Cells::date:
      return {fmt::format("1970-01-{:02} 01:00:00", drawn % 28 + 1),
              fmt::to_string(drawn % 28 * 86'400 + 3600)};
    case Cells::level:
      return text(one_of(random, std::array{"north", "south", "east", "Other"}));
    default:
      return text(
          one_of(random, std::array{"New York", "Lee, Ann", "a;b", "x|y", "say \"hi\"", "Zoë"}));
  }
}

struct DrawnFile {
  explicit DrawnFile(std::mt19937_64& random) {
    separator = one_of(random, std::array{",", ";", "\t", "|", " "});
    line_end = one_of(random, std::array{"\n", "\r\n", "\r"});
    quotes_text = random() % 3 == 0;
    const bool comma = random() % 2 == 0;
    const bool header = random() % 3 != 0;
    const bool index = header && separator != " " && random() % 4 == 0;
    const std::size_t rows = one_of(random, std::array{2, 3, 7, 40});
    const std::size_t width = 1 + random() % 4;
    options = {.separator = width == 1 && !index ? "none" : separator,
               .header = header,
               .decimal = comma ? DecimalMark::comma : DecimalMark::point,
               .empty_rows = true};

    std::vector<std::vector<std::string>> lines(rows + 1);
    if (index) {
      meant = "1:";
      for (std::size_t row = 0; row <= rows; ++row) {
        lines[row].push_back(row == 0 ? "" : std::to_string(row - 1));
        if (row > 0) meant += " " + lines[row][0];
      }
    }
    for (std::size_t column = 0; column < width; ++column) {
      const auto kind = static_cast<Cells>(random() % 6);
      lines[0].emplace_back(std::array{"age", "net pay", "kind", "x3"}[column]);
      meant += fmt::format("{}{}:", meant.empty() ? "" : " / ",
                           header ? lines[0].back() : std::to_string(column + 1));
      for (std::size_t row = 1; row <= rows; ++row) {
        const bool missing = row > 1 && row < rows && random() % 10 == 0;
        const Cell cell =
            missing
                ? Cell{separator == " " ? "NA" : one_of(random, std::array{"", "NA", "\\N"}), "nan"}
                : draw_cell(random, kind, comma);
        lines[row].push_back(cell.written);
        meant += " " + cell.meant;
      }
    }
    text = one_of(random, std::array{"", "", "\xef\xbb\xbf"});
    if (header && width > 1 && random() % 5 == 0)
      text += "Survey of all our towns last May" + line_end + line_end;
    for (const std::vector<std::string>& cells : std::span(lines).subspan(header ? 0 : 1))
      add_line(cells);
    if (random() % 4 == 0) text += line_end;
  }

  void add_line(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) {
      if (&cell != cells.data()) text += separator;
      const bool quoted = cell.find_first_of(separator + '"') != std::string::npos ||
                          (quotes_text && !cell.empty() && cell[0] > '9');
      if (quoted) text += '"';
      for (const char byte : cell) text.append(byte == '"' ? 2 : 1, byte);
      if (quoted) text += '"';
    }
    text += line_end;
  }

  std::string separator;
  std::string line_end;
  bool quotes_text = false;
  std::string text;
  std::string meant;
  ReadOptions options;  // Those that say what the dialect is.
};

TEST_F(AnyDialect, ATableNeverReadsAsSomethingElse) {
  const int trials = TARE_EMULATED ? 400 : 3000;
  int refused = 0;
  for (int seed = 0; seed < trials; ++seed) {
    std::mt19937_64 random(seed);
    const DrawnFile drawn(random);
    try {
      EXPECT_EQ(table(drawn.text), drawn.meant) << drawn.text;
    } catch (const InvalidInput& error) {
      ++refused;
      EXPECT_TRUE(contains(error.what(), "`")) << drawn.text;
      EXPECT_EQ(table(drawn.text, drawn.options), drawn.meant) << drawn.text;
    }
  }
  EXPECT_LT(refused, trials / 5);
}

}  // namespace
}  // namespace tare::test
