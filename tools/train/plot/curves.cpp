#include "tools/train/plot/curves.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace nnc::plot {
namespace {

constexpr double panel_width = 330;
constexpr double panel_height = 240;
constexpr double left_margin = 80;
constexpr double top_margin = 52;
constexpr double row_height = panel_height + 70;
constexpr size_t most_dots = 30;  // more would hide the line

/// Okabe and Ito's palette, which colour-blind readers can tell apart.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
constexpr std::array dashes{"none", "6 3", "2 2", "8 3 2 3"};

std::string stroke(size_t style) {
  return fmt::format("stroke='{}' stroke-width='1.8' stroke-dasharray='{}'", colours.at(style % colours.size()),
                     dashes.at(style / colours.size() % dashes.size()));
}

std::vector<std::string> curve_names(const Chart& chart) {
  std::vector<std::string> names;
  for (const Panel& panel : chart.panels) {
    for (const Curve& curve : panel.curves) {
      if (std::find(names.begin(), names.end(), curve.name) == names.end()) names.push_back(curve.name);
    }
  }
  return names;
}

Scale horizontal_scale(const Chart& chart) {
  double last = 1;
  for (const Panel& panel : chart.panels) {
    for (const Curve& curve : panel.curves) {
      if (!curve.points.empty()) last = std::max(last, curve.points.back().x);
    }
  }
  return {.low = 0, .high = 1.02 * last, .whole = true};
}

Scale vertical_scale(const Panel& panel) {
  const bool all_exploded =
      std::all_of(panel.curves.begin(), panel.curves.end(), [](const Curve& curve) { return curve.exploded; });
  std::vector<double> values;
  for (const Curve& curve : panel.curves) {
    if (curve.exploded && !all_exploded) continue;
    for (const Point& point : curve.points) values.push_back(point.y);
  }
  return padded(scale_for(values));
}

void draw_curve(Svg& svg, const Frame& frame, const Curve& curve, size_t style) {
  constexpr double far = 1e5;  // renderers draw nothing beyond some such distance
  std::vector<Point> points;
  for (const Point& point : curve.points) {
    const Point place = frame.place(point);
    if (std::isfinite(place.y)) points.push_back({place.x, std::clamp(place.y, -far, far)});
  }
  svg.line(points, stroke(style));
  if (points.size() > most_dots) return;
  for (const Point& point : points) svg.dot(point, 2.4, fmt::format("fill='{}'", colours.at(style % colours.size())));
}

void draw_guides(Svg& svg, const Frame& frame, const std::vector<Mark>& marks) {
  for (const double tick : frame.y.ticks()) {
    svg.line(frame.place({frame.x.low, tick}), frame.place({frame.x.high, tick}), "stroke='#e6e6e6'");
  }
  for (const Mark& mark : marks) {
    const Point top = frame.place({mark.from, frame.y.high});
    svg.line(top, {top.x, top.y + frame.height}, "stroke='#888' stroke-dasharray='3 3'");
    svg.text({top.x + 2, top.y - 5}, mark.name, Anchor::Start, "fill='#555' font-size='11'");
  }
}

/// Flows the names into rows from `top`, and returns where they end.
double draw_legend(Svg& svg, const std::vector<std::string>& names, double top, double right) {
  Point at{left_margin, top};
  for (size_t style = 0; style < names.size(); ++style) {
    const double width = 30 + text_width(names[style]);
    if (at.x > left_margin && at.x + width > right) at = {left_margin, at.y + 18};
    svg.line({at.x, at.y - 4}, {at.x + 24, at.y - 4}, stroke(style));
    svg.text({at.x + 30, at.y}, names[style]);
    at.x += width + 16;
  }
  return at.y;
}

}  // namespace

void Chart::add(const std::string& label, Curve curve) {
  auto panel = std::find_if(panels.begin(), panels.end(), [&](const Panel& each) { return each.label == label; });
  if (panel == panels.end()) panel = panels.insert(panel, {label});
  panel->curves.push_back(std::move(curve));
}

std::string draw(const Chart& chart) {
  const std::vector<std::string> names = curve_names(chart);
  const size_t columns = chart.panels.size() > 1 ? 2 : 1;
  const double width = columns == 1 ? 1.5 * panel_width : panel_width;
  const Scale horizontal = horizontal_scale(chart);

  Svg svg;
  svg.title({left_margin, 24}, chart.title);
  double bottom = top_margin;
  for (size_t i = 0; i < chart.panels.size(); ++i) {
    const Panel& panel = chart.panels[i];
    const size_t row = i / columns;
    const Frame frame{left_margin + static_cast<double>(i % columns) * (width + left_margin),
                      top_margin + static_cast<double>(row) * row_height,
                      width,
                      panel_height,
                      horizontal,
                      vertical_scale(panel)};
    draw_guides(svg, frame, chart.marks);
    Svg curves;
    for (const Curve& curve : panel.curves) {
      draw_curve(curves, frame, curve, std::find(names.begin(), names.end(), curve.name) - names.begin());
    }
    svg.clipped(frame, curves);
    svg.axes(frame, chart.x_label, panel.label);
    bottom = frame.top + row_height;
  }
  const double right = static_cast<double>(columns) * (width + left_margin);
  return svg.document(right + 24, draw_legend(svg, names, bottom - 8, right) + 14);
}

}  // namespace nnc::plot
