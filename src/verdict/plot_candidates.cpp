#include <algorithm>
#include <cmath>

#include "tare/validate.hpp"

#include "core/atomic_file.hpp"
#include "core/checks.hpp"
#include "verdict/labels.hpp"
#include "weighting/diagnostics/numbers.hpp"
#include "weighting/diagnostics/svg.hpp"

namespace tare {

void plot_candidates(const std::filesystem::path& path, const Verdict& verdict,
                     const std::string& title) {
  using namespace detail;
  constexpr double kWidth = 960;
  constexpr double kLeft = 480;
  constexpr double kRight = 930;
  constexpr double kTop = 84;
  constexpr double kRowHeight = 18;
  double low = 0;
  double high = 0;
  for (const CandidateResult& result : verdict.candidates) {
    require(std::isfinite(result.gain + result.standard_error), "a candidate's gain is not finite");
    low = std::min(low, result.gain - 2 * result.standard_error);
    high = std::max(high, result.gain + 2 * result.standard_error);
  }
  const double step = round_step(std::max(high - low, 1.0) / 6);
  const auto first_tick = static_cast<int>(std::floor(low / step));
  const int last_tick = std::max(static_cast<int>(std::ceil(high / step)), first_tick + 1);
  const auto x = [&](double gain) {
    return std::lerp(kLeft, kRight, (gain / step - first_tick) / (last_tick - first_tick));
  };

  Svg svg;
  svg.text({30, 40}, shortened(title, 90), {.size = 18, .colour = "#111", .bold = true});
  svg.text({30, 60},
           fmt::format("Gains in basis points, with two standard errors to each side. On rows that "
                       "did not pick it, the best gains {:.0f} \u00b1 {:.0f}.",
                       verdict.gain, verdict.standard_error),
           {.size = 12});
  const double bottom = kTop + kRowHeight * static_cast<double>(verdict.candidates.size());
  for (int tick = first_tick; tick <= last_tick; ++tick) {
    const double at = x(tick * step);
    svg.line({{at, kTop}, {at, bottom}}, tick == 0 ? kRule : kGrid);
    svg.text({at, bottom + 14}, fmt::format("{:g}", tick * step), {.size = 10, .anchor = "middle"});
  }
  for (double y = kTop + kRowHeight / 2; const CandidateResult& result : verdict.candidates) {
    const double reach = 2 * result.standard_error;
    const std::string_view colour = result.gain > reach    ? kBlue
                                    : result.gain < -reach ? kOrange
                                                           : kRule;
    svg.text({kLeft - 10, y + 4}, shortened(label_text(result.label), 88),
             {.size = 10, .anchor = "end"});
    svg.line({{x(result.gain - reach), y}, {x(result.gain + reach), y}}, colour, 1.5);
    svg.circle({x(result.gain), y}, colour, colour);
    y += kRowHeight;
  }
  AtomicFile file(path);
  file.write(svg.document(kWidth, bottom + 36, title));
  file.commit();
}

}  // namespace tare
