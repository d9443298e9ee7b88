#pragma once

// Just enough SVG for the plots. Lengths are pixels, and y runs down.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace tare::detail {

inline constexpr double kPageWidth = 960;
inline constexpr double kMargin = 30;
inline constexpr std::string_view kBlue = "#0072b2";  // Colour-blind readers tell these two apart.
inline constexpr std::string_view kOrange = "#d55e00";
inline constexpr std::string_view kGrid = "#e9ebee";
inline constexpr std::string_view kRule = "#7a8088";

struct Point {
  double x;
  double y;
};

struct TextStyle {
  double size = 11;
  std::string_view anchor = "start";
  std::string_view colour = "#444";
  bool bold = false;
};

inline constexpr TextStyle kCentred{.size = 10, .anchor = "middle"};
inline constexpr TextStyle kRightAligned{.size = 10, .anchor = "end"};

class Svg {
 public:
  /// A page whose two lines of heading end at the height 60.
  Svg(std::string_view title, std::string_view subtitle);

  /// Takes any bytes: markup is escaped, and whatever XML forbids is replaced.
  void text(Point at, std::string_view content, const TextStyle& style = {});
  void line(const std::vector<Point>& points, std::string_view colour, double width = 1,
            bool dashed = false);
  void rectangle(Point corner, Point opposite, std::string_view fill);
  void circle(Point centre, std::string_view fill, std::string_view outline);

  std::string document(double height) const;

 private:
  std::string title_;
  std::string body_;
};

struct Frame {
  double left;
  double top;
  double right;
  double bottom;

  /// Positions by their fraction of the frame, with y from the bottom.
  double x(double fraction) const { return std::lerp(left, right, std::min(fraction, 1.0)); }
  double y(double fraction) const { return std::lerp(bottom, top, fraction); }
};

/// An axis between round numbers, which holds `low` and `high`.
class Axis {
 public:
  Axis(double low, double high, double most_steps = 4);

  double fraction(double value) const { return (value / step_ - first_) / (last_ - first_); }
  void draw_across(Svg& svg, const Frame& frame, bool percent) const;
  /// In percent.
  void draw_up(Svg& svg, const Frame& frame) const;

 private:
  std::string label(int tick, bool percent) const;

  double step_;
  int first_;
  int last_;
};

/// At most `characters` of `text`, ending in an ellipsis if it is cut.
std::string shortened(std::string_view text, std::size_t characters);

}  // namespace tare::detail
