#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <span>
#include <vector>

#include "text/text.hpp"

namespace tare::detail {

using kernels::Index;
using kernels::Token;

/// A growing array of tokens: the first in memory, and the rest in an unnamed temporary file.
class TokenStore {
 public:
  /// Memory grows by blocks of this many tokens, so it is never copied.
  static constexpr Index kBlock = 1 << 22;

  explicit TokenStore(std::size_t resident_bytes);

  Index size() const { return size_; }
  /// Throws `IoError`.
  void append(std::span<const Token> tokens);
  /// The tokens from `first` on: `most` of them, or fewer where a block ends. They are read into
  /// `scratch` if they are on file. Throws `IoError`.
  std::span<const Token> read(Index first, Index most, std::vector<Token>& scratch) const;

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void spill(std::span<const Token> tokens);

  Index most_resident_;
  Index size_ = 0;
  std::vector<std::vector<Token>> blocks_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace tare::detail
