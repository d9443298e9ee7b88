#include "weighting/diagnostics/svg.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "weighting/diagnostics/numbers.hpp"

namespace tare::detail {
namespace {

// The bytes of the UTF-8 character that starts `text`, or 0 if there is none that XML allows.
std::size_t character_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead >= 0xf8 || text.size() < bytes) return 0;
  char32_t code = lead & (0x7f >> bytes);
  for (const unsigned char byte : text.substr(1, bytes - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr char32_t kLeastCode[] = {0xa0, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= kLeastCode[bytes - 2] && code <= 0x10ffff && !reserved ? bytes : 0;
}

std::string escaped(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t bytes = character_bytes(text);
    safe += bytes == 0       ? "\ufffd"
            : text[0] == '&' ? "&amp;"
            : text[0] == '<' ? "&lt;"
            : text[0] == '>' ? "&gt;"
                             : text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return safe;
}

}  // namespace

std::string shortened(std::string_view text, std::size_t characters) {
  std::size_t end = 0;
  std::size_t last = 0;
  for (std::size_t count = 0; count < characters && end < text.size(); ++count) {
    last = end;
    end += std::max<std::size_t>(character_bytes(text.substr(end)), 1);
  }
  return end == text.size() ? std::string(text) : std::string(text.substr(0, last)) + "\u2026";
}

Svg::Svg(std::string_view title, std::string_view subtitle) : title_(title) {
  text({kMargin, 40}, shortened(title, 90), {.size = 18, .colour = "#111", .bold = true});
  text({kMargin, 60}, subtitle, {.size = 12});
}

void Svg::text(Point at, std::string_view content, const TextStyle& style) {
  body_ += fmt::format(
      "<text x='{:.1f}' y='{:.1f}' font-size='{}' text-anchor='{}' fill='{}'{}>{}</text>\n", at.x,
      at.y, style.size, style.anchor, style.colour, style.bold ? " font-weight='bold'" : "",
      escaped(content));
}

void Svg::line(const std::vector<Point>& points, std::string_view colour, double width,
               bool dashed) {
  body_ += "<polyline points='";
  for (const Point& point : points) body_ += fmt::format("{:.1f},{:.1f} ", point.x, point.y);
  body_ += fmt::format("' fill='none' stroke='{}' stroke-width='{}'{}/>\n", colour, width,
                       dashed ? " stroke-dasharray='4 2'" : "");
}

void Svg::rectangle(Point corner, Point opposite, std::string_view fill) {
  body_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' fill='{}'/>\n",
                       std::min(corner.x, opposite.x), std::min(corner.y, opposite.y),
                       std::abs(opposite.x - corner.x), std::abs(opposite.y - corner.y), fill);
}

void Svg::circle(Point centre, std::string_view fill, std::string_view outline) {
  body_ += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='3.6' fill='{}' stroke='{}'/>\n",
                       centre.x, centre.y, fill, outline);
}

std::string Svg::document(double height) const {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0:.0f}' height='{1:.0f}' "
      "viewBox='0 0 {0:.0f} {1:.0f}' font-family='Helvetica, Arial, sans-serif'>\n"
      "<title>{2}</title>\n<rect width='100%' height='100%' fill='white'/>\n{3}</svg>\n",
      kPageWidth, height, escaped(title_), body_);
}

Axis::Axis(double low, double high, double most_steps)
    : step_(round_step(std::max(high - low, 1e-3) / most_steps)),
      first_(static_cast<int>(std::floor(low / step_))),
      last_(std::max(static_cast<int>(std::ceil(high / step_ - 1e-9)), first_ + 1)) {}

std::string Axis::label(int tick, bool percent) const {
  return percent ? fmt::format("{:g}%", 100 * step_ * tick) : fmt::format("{:g}", step_ * tick);
}

void Axis::draw_across(Svg& svg, const Frame& frame, bool percent) const {
  for (int tick = first_; tick <= last_; ++tick) {
    const double x = frame.x(fraction(step_ * tick));
    svg.line({{x, frame.top}, {x, frame.bottom}}, tick == 0 ? kRule : kGrid);
    svg.text({x, frame.bottom + 14}, label(tick, percent), kCentred);
  }
}

void Axis::draw_up(Svg& svg, const Frame& frame) const {
  for (int tick = first_; tick <= last_; ++tick) {
    const double y = frame.y(fraction(step_ * tick));
    svg.line({{frame.left, y}, {frame.right, y}}, tick == 0 ? kRule : kGrid);
    svg.text({frame.left - 5, y + 3.5}, label(tick, true), kRightAligned);
  }
}

}  // namespace tare::detail
