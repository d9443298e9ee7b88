#pragma once

// The groups of sections in the files of factor models, of which factorization machines have some.
// A call that takes a team is collective: each process has its own users' part, and only process 0
// has a `file`.

#include <string>

#include "tare/imc.hpp"

#include "core/model_sections.hpp"
#include "models/factorization/factor_data.hpp"
#include "parallel/team.hpp"

namespace tare::detail {

/// The range that predictions are clipped to. Either end may be infinite.
void put_range(ModelWriter& file, float low, float high);
void get_range(const ModelReader& file, float& low, float& high);

void put_rows(const Team& team, ModelWriter* file, const std::string& name, const FactorRows& rows);

/// Each user's training items.
void put_seen(const Team& team, ModelWriter* file, const FactorData& model);
/// Keeps the items of some `users`, and gives the others none. Returns where those lie among all.
SectionPart get_seen(const ModelReader& file, const SectionPart& users, std::int32_t item_count,
                     Array<Index>& seen_offsets, Array<std::int32_t>& seen_items);

void put_evidence(const Team& team, ModelWriter* file, const FactorData& model);
Evidence get_evidence(const ModelReader& file, const SectionPart& entries, bool rated);

void put_settings(ModelWriter& file, const StoredSettings& settings);
StoredSettings get_settings(const ModelReader& file);

/// A side's graph and features, if it has them.
void put_side_terms(ModelWriter& file, const std::string& name, const FactorSide& side);
void get_side_terms(const ModelReader& file, const std::string& name, FactorSide& side);

}  // namespace tare::detail
