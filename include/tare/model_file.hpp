#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "tare/export.hpp"

namespace TARE_API tare {

/// Where a model's `load` reads from: the path of a `.tare` file, or that file's bytes, as in
/// `FactorModel::load(std::as_bytes(std::span(blob)))`. The bytes are borrowed for the call alone.
class ModelSource {
 public:
  template <std::convertible_to<std::filesystem::path> Path>
  ModelSource(const Path& path) : path_(path) {}
  template <std::convertible_to<std::span<const std::byte>> Bytes>
  ModelSource(const Bytes& bytes) : bytes_(bytes) {}

  /// Empty for bytes in memory.
  const std::filesystem::path& path() const { return path_; }
  /// Unset for a file.
  const std::optional<std::span<const std::byte>>& bytes() const { return bytes_; }

 private:
  std::filesystem::path path_;
  std::optional<std::span<const std::byte>> bytes_;
};

/// The kind of a stored model, such as "mf". Reads only its start.
/// Throws `InvalidInput` if it is missing, not a model, or from a later version of Tare.
std::string model_kind(const ModelSource& source);

}  // namespace tare
