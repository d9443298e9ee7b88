#include <array>
#include <cstdlib>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include "tare/io.hpp"

#include "support/testing.hpp"

namespace tare::test {
namespace {

TEST(Terminal, GetsNoControlCodesFromATable) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  if (screen < 0 || unlockpt(screen) != 0) GTEST_SKIP() << "there is no pseudo-terminal";
  Table table{{{.name = "id", .type = ColumnType::text, .codes = {0}}}};
  table.columns[0].levels.add("a\x1b[2J\u009b\u00e9");
  write_table(ptsname(screen), table);

  std::string seen;
  std::array<char, 64> piece{};
  for (ssize_t count = 0; (count = read(screen, piece.data(), piece.size())) > 0;) {
    seen.append(piece.data(), count);
  }
  close(screen);
  EXPECT_TRUE(contains(seen, "a?[2J?\u00e9"));
}

}  // namespace
}  // namespace tare::test
