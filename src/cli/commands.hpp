#pragma once

#include "job.hpp"

namespace tare::cli {

// Each is defined under commands/.
void demo_command(Job& job);
void devices_command(Job& job);
void embed_command(Job& job);
void estimate_command(Job& job);
void evaluate_command(Job& job);
void explain_command(Job& job);
void export_command(Job& job);
void fit_fm_command(Job& job);
void fit_imc_command(Job& job);
void fit_mf_command(Job& job);
void fit_pu_command(Job& job);
void fit_pu_linear_command(Job& job);
void fit_svdpp_command(Job& job);
void graph_command(Job& job);
void predict_command(Job& job);
void recommend_command(Job& job);
void similar_command(Job& job);
void split_command(Job& job);
void update_command(Job& job);
void validate_command(Job& job);
void weigh_command(Job& job);

}  // namespace tare::cli
