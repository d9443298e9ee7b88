#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "tare/export.hpp"
#include "tare/view.hpp"

namespace TARE_API tare {

/// Where a model's `load` reads from: the path of a `.tare` file, or that file's bytes, as in
/// `FactorModel::load(std::as_bytes(std::span(blob)))`. Bytes are held as a `View` holds
/// them. A pipe, or "-" for standard input, is read once and kept, so one source can be loaded
/// again.
class ModelSource {
 public:
  template <std::convertible_to<std::filesystem::path> Path>
  ModelSource(const Path& path) : path_(path) {}
  template <std::convertible_to<std::span<const std::byte>> Bytes>
  ModelSource(Bytes&& bytes) : bytes_(View<std::byte>(std::forward<Bytes>(bytes))) {}

  /// Empty for bytes in memory.
  const std::filesystem::path& path() const { return path_; }
  /// The bytes in memory or from a pipe; unset for a file on a disk. Throws `InvalidInput`.
  std::optional<std::span<const std::byte>> bytes() const;

 private:
  std::filesystem::path path_;
  mutable std::optional<View<std::byte>> bytes_;
};

/// The kind of a stored model, such as "mf". Reads only its start.
/// Throws `InvalidInput` if it is missing, not a model, or from a later version of Tare.
std::string model_kind(const ModelSource& source);

}  // namespace tare
