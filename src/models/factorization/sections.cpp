#include "models/factorization/sections.hpp"

#include <bit>
#include <limits>
#include <sstream>
#include <utility>

#include "tare/graph.hpp"

#include "core/arrays.hpp"
#include "models/factorization/evidence.hpp"
#include "parallel/shared_sections.hpp"

namespace tare::detail {
namespace {

constexpr StoredName<GraphPenalty> kStoredPenalties[] = {{GraphPenalty::individual, "individual"},
                                                         {GraphPenalty::average, "average"}};

template <class T>
void put_shared_array(const Team& team, ModelWriter* file, std::string_view name,
                      const Array<T>& mine) {
  if (team.alone()) return put_array(*file, name, mine);
  put_shared<T>(team, file, name, mine.size(),
                [&](Index first, Index count) { return part_of(mine, first, count).to_vector(); });
}

// Numbers up to 65,536 distinct floats in order of first appearance, in a hash table.
class FloatCodes {
 public:
  static constexpr Index kMost = 1 << 16;

  explicit FloatCodes(Index values)
      : slots_(std::bit_ceil<std::size_t>(2 * std::min(values, kMost) + 2), kUnknown) {}

  bool full() const { return std::ssize(levels) > kMost; }

  std::int32_t add(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    for (std::size_t slot = (bits * 0x9E3779B97F4A7C15ULL) >> 40U;; ++slot) {
      std::int32_t& code = slots_[slot & (slots_.size() - 1)];
      if (code == kUnknown) {
        code = static_cast<std::int32_t>(levels.size());
        levels.push_back(value);
      }
      if (std::bit_cast<std::uint32_t>(levels[code]) == bits) return code;
    }
  }

  void add_all(std::span<const float> values) {
    for (std::size_t i = 0; i < values.size() && !full(); ++i) add(values[i]);
  }

  std::vector<float> levels;

 private:
  std::vector<std::int32_t> slots_;
};

int code_bytes(std::size_t levels) { return levels <= 1 ? 0 : levels <= 256 ? 1 : 2; }

// A column of few distinct values is stored as those and a short code for each element.
void put_packed(const Team& team, ModelWriter* file, const std::string& name,
                std::span<const float> mine) {
  const Share share = team.share(std::ssize(mine));
  if (share.total == 0) return;
  FloatCodes own(share.size);
  own.add_all(mine);
  FloatCodes codes(share.total);
  codes.add_all(team.gather(own.levels));
  if (codes.full()) {
    return put_shared<float>(team, file, name, share.size,
                             [&](Index first, Index count) { return mine.subspan(first, count); });
  }
  if (file != nullptr) file->put(name + ".levels", codes.levels);
  // Pieces begin and end at whole codes.
  const int width = code_bytes(codes.levels.size());
  put_shared<char>(team, file, name + ".codes", share.size * width, [&](Index first, Index count) {
    std::vector<char> bytes(count);
    for (Index at = 0, i = first / width; at < count; ++i) {
      const auto code = static_cast<std::uint32_t>(codes.add(mine[i]));
      for (int byte = 0; byte < width; ++byte) bytes[at++] = static_cast<char>(code >> (8 * byte));
    }
    return bytes;
  });
}

// Empty if the file has no such column.
std::vector<float> get_packed(const ModelReader& file, const std::string& name,
                              const SectionPart& part) {
  if (file.has(name)) return get_finite<float>(file, name, part);
  if (!file.has(name + ".levels")) return {};
  const std::vector<float> levels = get_finite<float>(file, name + ".levels");
  const int width = code_bytes(levels.size());
  const std::vector<char> bytes = get_part<char>(file, name + ".codes", part * width);
  std::vector<float> values(part.size);
  for (Index i = 0; i < part.size; ++i) {
    std::size_t code = 0;
    for (int byte = 0; byte < width; ++byte) {
      code |= std::size_t{static_cast<unsigned char>(bytes[i * width + byte])} << (8 * byte);
    }
    if (code >= levels.size()) file.verify(false, name + ".codes");
    values[i] = levels[code];
  }
  return values;
}

void put_sparse(ModelWriter& file, const std::string& name, const SparseMatrix& matrix) {
  file.put_value(name + ".column_count", matrix.column_count);
  file.put(name + ".offsets", matrix.offsets);
  file.put(name + ".columns", matrix.columns);
  put_packed(Team(), &file, name + ".values", matrix.values);
}

SparseMatrix get_sparse(const ModelReader& file, const std::string& name) {
  SparseMatrix matrix{.offsets = file.get<std::int64_t>(name + ".offsets"),
                      .columns = file.get<std::int32_t>(name + ".columns"),
                      .column_count = get_positive<std::int32_t>(file, name + ".column_count")};
  const Index entries = std::ssize(matrix.columns);
  matrix.values = get_packed(file, name + ".values", SectionPart::all(entries));
  const auto exists = [&](std::int32_t column) {
    return column >= 0 && column < matrix.column_count;
  };
  file.verify(matrix.rows() > 0 && matrix.offsets.front() == 0 &&
                  matrix.offsets.back() == entries && std::ranges::is_sorted(matrix.offsets) &&
                  std::ranges::all_of(matrix.columns, exists) &&
                  std::ssize(matrix.values) == entries,
              name);
  return matrix;
}

// The features of categories are mostly zeros, which are then left out.
void put_dense(ModelWriter& file, const std::string& name, const FeatureMatrix& matrix) {
  constexpr Index kSparseBytes = 5;
  const Index cells = std::ssize(matrix.values);
  if (kSparseBytes * (cells - std::ranges::count(matrix.values, 0.0F)) >= cells) {
    return put_packed(Team(), &file, name + ".values", matrix.values);
  }
  SparseMatrix sparse{.column_count = matrix.columns};
  for (Index cell = 0; cell < cells; ++cell) {
    const auto column = static_cast<std::int32_t>(cell % matrix.columns);
    if (matrix.values[cell] != 0) {
      sparse.columns.push_back(column);
      sparse.values.push_back(matrix.values[cell]);
    }
    if (column + 1 == matrix.columns) sparse.offsets.push_back(std::ssize(sparse.columns));
  }
  put_sparse(file, name, sparse);
}

FeatureMatrix get_dense(const ModelReader& file, const std::string& name, Index rows,
                        std::int32_t width) {
  if (!file.has(name + ".offsets")) {
    FeatureMatrix matrix{get_packed(file, name + ".values", SectionPart::all(rows * width)), rows,
                         width};
    file.verify(!matrix.values.empty(), name);
    return matrix;
  }
  const SparseMatrix sparse = get_sparse(file, name);
  file.verify(sparse.rows() == rows && sparse.column_count == width, name);
  FeatureMatrix matrix{std::vector<float>(rows * width), rows, width};
  for (Index row = 0; row < rows; ++row) {
    for (Index e = sparse.offsets[row]; e < sparse.offsets[row + 1]; ++e) {
      matrix.values[row * width + sparse.columns[e]] = sparse.values[e];
    }
  }
  return matrix;
}

}  // namespace

void put_range(ModelWriter& file, float low, float high) {
  file.put("range", std::vector{low, high});
}

void get_range(const ModelReader& file, float& low, float& high) {
  constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  const std::vector<float> range = file.get<float>("range", 2);
  low = range[0];
  high = range[1];
  file.verify(low <= high && low < kUnbounded && high > -kUnbounded, "range");
}

void put_rows(const Team& team, ModelWriter* file, const std::string& name,
              const FactorRows& rows) {
  put_shared_array(team, file, name + ".factors", rows.factors);
  put_shared_array(team, file, name + ".biases", rows.biases);
}

void put_seen(const Team& team, ModelWriter* file, const FactorData& model) {
  if (model.seen_offsets.empty()) return;
  const UserRange own = model.own_users.value_or(UserRange{0, model.seen_offsets.size() - 1});
  const Index before = team.share(model.seen_items.size()).first;
  const Index from = team.leads() ? 0 : own.first + 1;
  put_shared<Index>(team, file, "seen.offsets", own.end + 1 - from, [&](Index first, Index count) {
    std::vector<Index> offsets = part_of(model.seen_offsets, from + first, count).to_vector();
    for (Index& offset : offsets) offset += before;
    return offsets;
  });
  put_shared_array(team, file, "seen.items", model.seen_items);
}

SectionPart get_seen(const ModelReader& file, const SectionPart& users, std::int32_t item_count,
                     Array<Index>& seen_offsets, Array<std::int32_t>& seen_items) {
  if (!file.has("seen.offsets")) return {};
  auto offsets = file.get<Index>("seen.offsets", users.total + 1);
  file.verify(offsets.front() == 0 && std::ranges::is_sorted(offsets), "seen.offsets");
  const Index first = offsets[users.first];
  const SectionPart part{first, offsets[users.first + users.size] - first, offsets.back()};
  auto items = get_part<std::int32_t>(file, "seen.items", part);
  for (Index& offset : offsets) offset = std::clamp<Index>(offset - first, 0, part.size);
  for (std::size_t user = 0; user + 1 < offsets.size(); ++user) {
    const std::span seen(items.begin() + offsets[user], items.begin() + offsets[user + 1]);
    file.verify(seen.empty() ||
                    (seen.front() >= 0 && seen.back() < item_count && std::ranges::is_sorted(seen)),
                "seen.items");
  }
  seen_offsets = Array(std::move(offsets));
  seen_items = Array(std::move(items));
  return part;
}

void put_evidence(const Team& team, ModelWriter* file, const FactorData& model) {
  Evidence evidence = model.evidence;
  if (!evidence.known || model.seen_offsets.empty()) return;
  if (evidence.as_trained && (!model.objective.biased || !model.weighting.value_weights.empty())) {
    HostRows rows = stored_rows(model, {0, model.seen_offsets.size() - 1});
    evidence.values = Array(std::move(rows.values));
    evidence.weights = Array(std::move(rows.weights));
  }
  if (file != nullptr) file->put_value("evidence.latest", evidence.latest);
  const auto put = [&](const char* name, const Array<float>& column, bool ones_are_implied) {
    const std::span<const float> values(column.data(), column.size());
    const auto is_not_one = [](float value) { return value != 1; };
    if (ones_are_implied && !team.any(std::ranges::any_of(values, is_not_one))) return;
    put_packed(team, file, name, values);
  };
  put("evidence.values", evidence.values, !model.objective.biased);
  put("evidence.weights", evidence.weights, true);
  put("evidence.ages", evidence.ages, false);
}

Evidence get_evidence(const ModelReader& file, const SectionPart& entries, bool rated) {
  if (!file.has("evidence.latest")) return {};
  const auto get_amounts = [&](const char* name, float most) {
    std::vector<float> values = get_packed(file, name, entries);
    file.verify(std::ranges::all_of(values, [&](float x) { return x >= 0 && x <= most; }), name);
    return Array(std::move(values));
  };
  const auto latest = file.get_value<std::int64_t>("evidence.latest");
  file.verify(std::abs(static_cast<double>(latest)) <= 0x1p53, "evidence.latest");
  constexpr float kAny = std::numeric_limits<float>::max();
  const Array values = rated ? Array(get_packed(file, "evidence.values", entries))
                             : get_amounts("evidence.values", kAny);
  file.verify(!rated || values.size() == entries.size, "evidence.values");
  return {.known = true,
          .values = values,
          .weights = get_amounts("evidence.weights", kAny),
          .ages = get_amounts("evidence.ages", 0x1p55F),
          .latest = latest};
}

void put_settings(ModelWriter& file, const StoredSettings& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text.append(name).append("=").append(value) += '\n';
  if (!text.empty()) file.put("settings", text);
}

StoredSettings get_settings(const ModelReader& file) {
  StoredSettings settings;
  std::istringstream lines(file.has("settings") ? file.get_text("settings") : "");
  for (std::string line; std::getline(lines, line);) {
    const std::size_t sign = line.find('=');
    file.verify(sign != std::string::npos, "settings");
    settings[line.substr(0, sign)] = line.substr(sign + 1);
  }
  return settings;
}

void put_side_terms(ModelWriter& file, const std::string& name, const FactorSide& side) {
  if (side.graph) {
    put_sparse(file, name + ".graph", side.graph->edges);
    put_choice(file, name + ".graph.penalty", side.graph->penalty, kStoredPenalties);
    file.put_value(name + ".graph.strength", side.graph->strength);
  }
  if (!side.features) return;
  put_flag(file, name + ".features.sparse", side.features->is_sparse());
  file.put_ids(name + ".features.ids", side.features->ids);
  if (side.features->is_sparse())
    return put_sparse(file, name + ".features", side.features->sparse);
  put_dense(file, name + ".features", side.features->matrix);
}

void get_side_terms(const ModelReader& file, const std::string& name, FactorSide& side) {
  if (file.has(name + ".graph.strength")) {
    side.graph = std::make_shared<const SideGraph>(
        SideGraph{get_sparse(file, name + ".graph"),
                  get_choice(file, name + ".graph.penalty", kStoredPenalties),
                  get_not_negative<float>(file, name + ".graph.strength")});
    const SparseMatrix& edges = side.graph->edges;
    file.verify(edges.rows() == edges.column_count && edges.rows() <= side.ids->size(),
                name + ".graph");
  }
  if (!file.has(name + ".features.sparse")) return;
  file.verify(side.projection != nullptr, name + ".features");
  SideFeatures features{.ids = file.get_ids(name + ".features.ids"),
                        .encoder = side.projection->encoder};
  const Index rows = features.ids.size();
  if (get_flag(file, name + ".features.sparse")) {
    features.sparse = get_sparse(file, name + ".features");
    file.verify(features.sparse.rows() == rows, name + ".features");
  } else {
    features.matrix = get_dense(file, name + ".features", rows, side.projection->input_width);
  }
  side.features = std::make_shared<const SideFeatures>(std::move(features));
}

}  // namespace tare::detail
