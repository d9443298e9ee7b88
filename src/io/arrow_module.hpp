#pragma once

// What libtare_arrow.so does for the library. It alone links Apache Arrow, and is loaded on first
// use, so that one build of the library serves with and without Arrow. It touches no file and
// starts no thread. It throws `InvalidInput` and `std::bad_alloc`.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tare/arrow_abi.hpp"

namespace tare::detail {

enum class ArrowFormat { parquet, ipc_file, ipc_stream };

inline std::string_view format_name(ArrowFormat format) {
  return format == ArrowFormat::parquet ? "Parquet" : "Feather (Arrow)";
}

/// One file.
struct ArrowSource {
  std::string name;
  std::string_view bytes;  ///< They must outlive all that is read from them.
  ArrowFormat format = ArrowFormat::parquet;
};

/// A column that the folders' names hold, as in year=2020.
struct PartitionKey {
  std::string name;
  bool holds_integers = true;
  std::vector<std::optional<std::string>> values;  ///< For each source.
};

/// The rows of one file or more, in parts that threads may read at the same time.
class ArrowFiles {
 public:
  virtual ~ArrowFiles() = default;

  /// There is at least one part.
  virtual std::vector<std::int64_t> part_rows() const = 0;
  /// A part's first `rows` rows. Given the numbers of some `columns`, the others have the null
  /// type.
  virtual void read(std::int64_t part, std::int64_t rows, const std::vector<int>& columns,
                    ArrowArrayStream* out) const = 0;
  /// The bytes of a file called `name`, of the rows whose marks are not 0 if `marked`, or else of
  /// the others. The columns keep their types, and get these `names`.
  virtual std::string select(std::span<const std::uint8_t> marks, bool marked,
                             const std::vector<std::string>& names, const std::string& name,
                             ArrowFormat format) const = 0;
};

/// Each call returns the file's next bytes.
class ArrowEncoder {
 public:
  virtual ~ArrowEncoder() = default;

  /// Releases the batch.
  virtual std::string add(ArrowArray* batch) = 0;
  virtual std::string finish() = 0;
};

struct ArrowModule {
  std::unique_ptr<ArrowFiles> (*open)(const std::vector<ArrowSource>& sources,
                                      const std::vector<PartitionKey>& keys);
  /// Releases the schema. `name` is for messages.
  std::unique_ptr<ArrowEncoder> (*make_encoder)(ArrowSchema* schema, const std::string& name,
                                                ArrowFormat format);
};

}  // namespace tare::detail

/// Any change to this header takes the next number, so that no library meets another's module.
extern "C" [[gnu::visibility("default")]] const tare::detail::ArrowModule* tare_arrow_module_1();
