#pragma once

// The readers behind DataFile.

#include "tare/io.hpp"

#include "io/file_text.hpp"

namespace tare::detail {

bool names_log_columns(const FileText& text);
RatingLog parse_ratings(const FileText& text);
void write_log_split(const FileText& text, const std::vector<std::uint8_t>& held_out,
                     const std::filesystem::path& kept_path,
                     const std::filesystem::path& held_out_path);

Table parse_table(const FileText& text);
std::vector<float> parse_weights(const FileText& text);
LogWeights parse_log_weights(const FileText& text);

bool looks_like_libsvm(const FileText& text);
LibsvmRows parse_libsvm(const FileText& text);
MultilabelRows parse_multilabel(const FileText& text);

}  // namespace tare::detail
