#pragma once

// Just enough SVG for the plots. Lengths are pixels, and y runs down.

#include <string>
#include <string_view>
#include <vector>

namespace tare::detail {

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

class Svg {
 public:
  /// Takes any bytes: markup is escaped, and whatever XML forbids is replaced.
  void text(Point at, std::string_view content, const TextStyle& style = {});
  void line(const std::vector<Point>& points, std::string_view colour, double width = 1,
            bool dashed = false);
  void rectangle(Point corner, Point opposite, std::string_view fill);
  void circle(Point centre, std::string_view fill, std::string_view outline);

  std::string document(double width, double height, std::string_view title) const;

 private:
  std::string body_;
};

/// At most `characters` of `text`, ending in an ellipsis if it is cut.
std::string shortened(std::string_view text, std::size_t characters);

}  // namespace tare::detail
