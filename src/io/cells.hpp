#pragma once

// Typed cells where they lie: in Arrow's buffers, in a NumPy array or in a vector.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tare/ids.hpp"

#include "io/values.hpp"
#include "runtime/span.hpp"

namespace tare::detail {

using kernels::Index;

/// How cells are laid out.
enum class Storage {
  none,  ///< Every cell is null.
  bits,
  i8,
  u8,
  i16,
  u16,
  i32,
  u32,
  i64,
  u64,
  f16,
  f32,
  f64,
  decimal,      ///< A signed integer of `width` bytes, over 10 to the power `scale`.
  fixed_bytes,  ///< Of `width` each.
  text32,       ///< Offsets of 32 bits into `text_buffers[0]`.
  text64,       ///< Likewise of 64 bits.
  text_view,    ///< 16 bytes that hold a short text, or point into `text_buffers`.
  ids,          ///< The names of `ids`.
  interval,     ///< As `pandas.cut` gives: the two `parts` are the ends, within `brackets`.
  unreadable,   ///< Lists, structs and the like.
};

/// What an integer stands for. A time counts `per_second` parts of a second.
enum class Meaning {
  number,
  days,    ///< A date, since 1970. If `per_second` is 1, it counts days.
  moment,  ///< Since 1970, in UTC.
  clock,   ///< Since midnight.
  duration,
  category,  ///< An index into `parts[0]`. A negative one is missing.
};

/// A run of one column's cells. With a `size` of 0 it still tells the type.
struct Cells {
  Storage storage = Storage::none;
  Index width = 0;
  Meaning meaning = Meaning::number;
  std::int64_t per_second = 1;
  int scale = 0;
  std::string_view brackets;
  bool is_uuid = false;  ///< Its 16 `fixed_bytes` are spelled in hexadecimal.

  Index size = 0;
  Index offset = 0;                     ///< Of the first cell, in `data` and in `valid`.
  const std::uint8_t* valid = nullptr;  ///< A bit for each cell. Null if all are valid.
  const char* data = nullptr;
  Index stride = 0;
  const void* const* text_buffers = nullptr;
  const Ids* ids = nullptr;
  std::vector<Cells> parts;

  bool is_integer() const { return storage >= Storage::i8 && storage <= Storage::u64; }
  bool is_plain_integer() const { return is_integer() && meaning == Meaning::number; }
  bool is_float() const { return storage >= Storage::f16 && storage <= Storage::f64; }
  bool is_text() const { return storage >= Storage::fixed_bytes && storage <= Storage::ids; }
  /// Whether `read_numbers` works.
  bool has_numbers() const { return storage <= Storage::decimal && meaning != Meaning::category; }
  /// The categories if there are any, or else these cells.
  const Cells& values() const { return meaning == Meaning::category ? parts[0].values() : *this; }

  bool is_null(Index row) const {
    const Index at = offset + row;
    return storage == Storage::none || (valid != nullptr && (valid[at / 8] >> at % 8 & 1) == 0);
  }

  /// Of the integers or bits from `first` on. A null cell gives any number.
  void read_integers(Index first, std::span<std::int64_t> out) const;
  /// Times are in seconds, and a null cell is NaN.
  void read_numbers(Index first, std::span<double> out) const;
  /// Of an integer that is a time.
  Moment moment_of(std::int64_t count) const;
  /// A cell's text, or the bytes that store its number.
  std::string_view bytes(Index row) const;
  /// A cell as CSV would have it; empty if it is missing.
  std::string text(Index row) const;
};

/// As in 2020-01-31T13:45:30.25Z.
std::string iso_time(Moment moment);

}  // namespace tare::detail
