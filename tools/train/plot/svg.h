// What all plots share: an SVG document, and axes with round ticks.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::plot {

struct Point {
  double x = 0;
  double y = 0;
};

/// Maps values to the share of an axis's length at which they lie.
struct Scale {
  double low = 0;
  double high = 1;
  bool logarithmic = false;
  bool whole = false;  // ticks stand only at whole numbers

  [[nodiscard]] double share(double value) const;
  [[nodiscard]] double value(double share) const;
  [[nodiscard]] std::vector<double> ticks() const;
};

/// Just covers the finite values. It is logarithmic if they are positive and span orders of magnitude.
Scale scale_for(std::span<const double> values);

/// The scale with a little room at both ends.
Scale padded(Scale scale);

/// A rectangle of the page, and the values that it shows.
struct Frame {
  double left = 0;
  double top = 0;
  double width = 0;
  double height = 0;
  Scale x;
  Scale y;

  [[nodiscard]] Point place(Point values) const;
};

enum class Anchor : uint8_t { Start, Middle, End };

class Svg {
 public:
  void text(Point at, std::string_view text, Anchor anchor = Anchor::Start, std::string_view attributes = "");
  void upright_text(Point centre, std::string_view text);
  void title(Point at, std::string_view text);
  void line(std::span<const Point> points, std::string_view attributes);
  void line(Point from, Point to, std::string_view attributes);
  void area(std::span<const std::vector<Point>> outlines, std::string_view attributes);
  void box(Point corner, double width, double height, std::string_view attributes);
  void dot(Point centre, double radius, std::string_view attributes);

  /// Draws the part of `inner` that lies within the frame.
  void clipped(const Frame& frame, const Svg& inner);

  /// Draws a frame's outline, ticks and labels.
  void axes(const Frame& frame, std::string_view x_label, std::string_view y_label);

  [[nodiscard]] std::string document(double width, double height) const;

 private:
  std::string body_;
};

std::string tick_label(double value);

/// Roughly how wide `Svg::text` is.
double text_width(std::string_view text);

}  // namespace nnc::plot
