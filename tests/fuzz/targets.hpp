#pragma once

// The fuzz targets. Each gives any bytes to a family of parsers, which may refuse them with one of
// Tare's errors. What they accept must be well formed, or the target throws `std::logic_error`.

#include <string_view>

namespace tare::test {

/// At the end of a reader's input, this has the later lines repeated until they fill several of the
/// pieces that files are read in.
inline constexpr std::string_view kRepeatMark = "\xff\x07";

/// Logs, tables, weights, graphs and times, as separated cells, ARFF or the Netflix layout.
void fuzz_text(std::string_view bytes);
/// libsvm with one label or many, Matrix Market and NumPy.
void fuzz_arrays(std::string_view bytes);
/// Word vectors, corpora, word pairs and analogies.
void fuzz_words(std::string_view bytes);
/// Model files of every kind, whatever their checksum, and every use of what loads.
void fuzz_models(std::string_view bytes);

struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view bytes);
};

inline constexpr FuzzTarget kFuzzTargets[] = {
    {"text", fuzz_text}, {"arrays", fuzz_arrays}, {"words", fuzz_words}, {"models", fuzz_models}};

}  // namespace tare::test
