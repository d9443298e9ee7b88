#include "data/token_store.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "tare/error.hpp"

namespace tare::detail {
namespace {

std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
}

[[noreturn]] void fail() {
  const std::string cause = std::generic_category().message(errno);
  throw IoError(fmt::format("cannot keep the corpus in a temporary file in {}: {}; set TMPDIR",
                            temporary_folder(), cause));
}

}  // namespace

TokenStore::TokenStore(std::size_t resident_bytes)
    : most_resident_(static_cast<Index>(resident_bytes / sizeof(Token))) {}

void TokenStore::append(std::span<const Token> tokens) {
  while (!tokens.empty() && size_ < most_resident_) {
    const Index room = std::min(kBlock - size_ % kBlock, most_resident_ - size_);
    if (size_ % kBlock == 0) blocks_.emplace_back().reserve(room);
    const Index count = std::min<Index>(room, std::ssize(tokens));
    blocks_.back().insert(blocks_.back().end(), tokens.begin(), tokens.begin() + count);
    tokens = tokens.subspan(count);
    size_ += count;
  }
  if (!tokens.empty()) spill(tokens);
}

void TokenStore::spill(std::span<const Token> tokens) {
  if (!file_) {
    std::string name = temporary_folder() + "/tare-corpus-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) fail();
    unlink(name.c_str());
    file_.reset(fdopen(descriptor, "w+"));
    if (!file_) fail();
  }
  const std::size_t written = std::fwrite(tokens.data(), sizeof(Token), tokens.size(), file_.get());
  if (written != tokens.size() || std::fflush(file_.get()) != 0) fail();
  size_ += std::ssize(tokens);
}

std::span<const Token> TokenStore::read(Index first, Index most,
                                        std::vector<Token>& scratch) const {
  if (first < most_resident_) {
    const auto rest = std::span(blocks_[first / kBlock]).subspan(first % kBlock);
    return rest.first(std::min<Index>(most, std::ssize(rest)));
  }
  scratch.resize(std::min(most, size_ - first));
  auto offset = static_cast<off_t>((first - most_resident_) * sizeof(Token));
  for (auto left = std::as_writable_bytes(std::span(scratch)); !left.empty();) {
    const ssize_t count = pread(fileno(file_.get()), left.data(), left.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail();
    left = left.subspan(count);
    offset += count;
  }
  return scratch;
}

}  // namespace tare::detail
