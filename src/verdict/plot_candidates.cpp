#include <algorithm>
#include <cmath>

#include "tare/validate.hpp"

#include "core/atomic_file.hpp"
#include "core/checks.hpp"
#include "verdict/labels.hpp"
#include "weighting/diagnostics/svg.hpp"

namespace tare {

std::string candidates_svg(const Verdict& verdict, const std::string& title) {
  using namespace detail;
  constexpr double kTop = 84;
  constexpr double kRowHeight = 18;
  double low = 0;
  double high = 0;
  for (const CandidateResult& result : verdict.candidates) {
    require(std::isfinite(result.gain + result.standard_error), "a candidate's gain is not finite");
    low = std::min(low, result.gain - 2 * result.standard_error);
    high = std::max(high, result.gain + 2 * result.standard_error);
  }
  const Axis axis(low, high, 6);
  const Frame frame{480, kTop, 930,
                    kTop + kRowHeight * static_cast<double>(verdict.candidates.size())};
  const auto x = [&](double gain) { return frame.x(axis.fraction(gain)); };

  Svg svg(title,
          fmt::format("Gains in basis points, with two standard errors to each side. On rows that "
                      "did not pick it, the best gains {:.0f} \u00b1 {:.0f}.",
                      verdict.gain, verdict.standard_error));
  axis.draw_across(svg, frame, false);
  for (double y = kTop + kRowHeight / 2; const CandidateResult& result : verdict.candidates) {
    const double reach = 2 * result.standard_error;
    const std::string_view colour = result.gain > reach    ? kBlue
                                    : result.gain < -reach ? kOrange
                                                           : kRule;
    svg.text({frame.left - 10, y + 4}, shortened(label_text(result.label), 88), kRightAligned);
    svg.line({{x(result.gain - reach), y}, {x(result.gain + reach), y}}, colour, 1.5);
    svg.circle({x(result.gain), y}, colour, colour);
    y += kRowHeight;
  }
  return svg.document(frame.bottom + 36);
}

void plot_candidates(const std::filesystem::path& path, const Verdict& verdict,
                     const std::string& title) {
  const std::string page = candidates_svg(verdict, title);
  detail::AtomicFile file(path);
  file.write(page);
  file.commit();
}

}  // namespace tare
