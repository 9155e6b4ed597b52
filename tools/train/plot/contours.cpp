#include "tools/train/plot/contours.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include <fmt/format.h>

namespace nnc::plot {
namespace {

constexpr int bands = 16;

/// Viridis: it lightens steadily, so it reads the same in grey and to colour-blind eyes.
std::string band_fill(int band) {
  constexpr std::array<std::array<double, 3>, 5> stops{
      {{68, 1, 84}, {59, 82, 139}, {33, 145, 140}, {94, 201, 98}, {253, 231, 37}}};
  const double place = static_cast<double>(band) / (bands - 1) * (stops.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), stops.size() - 2);
  const auto channel = [&](size_t c) {
    return std::lround(std::lerp(stops[below][c], stops[below + 1][c], place - static_cast<double>(below)));
  };
  return fmt::format("fill='#{:02x}{:02x}{:02x}'", channel(0), channel(1), channel(2));
}

/// Near a minimum of 0 a logarithmic scale would spend all its bands on a speck, so it spans three decades at most.
Scale height_scale(const Surface& surface) {
  std::vector<double> heights = surface.heights;
  const Scale whole = scale_for(heights);
  if (whole.low >= 0) {
    for (double& height : heights) height = std::max(height, 1e-3 * whole.high);
  }
  return scale_for(heights);
}

void draw_colour_bar(Svg& svg, const Frame& bar, const std::string& label) {
  for (int band = 0; band < bands; ++band) {
    svg.box({bar.left, bar.top}, bar.width, bar.height * (bands - band) / bands, band_fill(band));
  }
  svg.box({bar.left, bar.top}, bar.width, bar.height, "fill='none' stroke='#444'");
  for (const double tick : bar.y.ticks()) {
    const Point at = bar.place({1, tick});
    svg.line(at, {at.x + 4, at.y}, "stroke='#444'");
    svg.text({at.x + 7, at.y + 4}, tick_label(tick));
  }
  svg.text({bar.left, bar.top - 7}, label);
}

void draw_path(Svg& svg, const std::vector<Point>& path, Point legend) {
  const auto stroke = [&](std::span<const Point> points) {
    svg.line(points, "stroke='#222' stroke-width='3.2'");
    svg.line(points, "stroke='white' stroke-width='1.6'");
  };
  constexpr std::string_view start = "fill='white' stroke='#222'";
  constexpr std::string_view end = "fill='#d55e00' stroke='#222'";
  stroke(path);
  for (const Point& point : path) svg.dot(point, 1.8, "fill='white' stroke='#222' stroke-width='0.6'");
  svg.dot(path.front(), 5, start);
  svg.dot(path.back(), 5, end);

  const double y = legend.y - 4;
  svg.dot({legend.x + 5, y}, 5, start);
  svg.text({legend.x + 16, legend.y}, "start");
  stroke(std::array{Point{legend.x + 62, y}, Point{legend.x + 86, y}});
  svg.text({legend.x + 92, legend.y}, "path of training");
  svg.dot({legend.x + 205, y}, 5, end);
  svg.text({legend.x + 216, legend.y}, "end");
}

}  // namespace

Point Surface::at(int column, int row) const { return {x.value(column / (size - 1.0)), y.value(row / (size - 1.0))}; }

// Marching squares. A border of points that are always outside closes the outlines along the surface's edge.
std::vector<std::vector<Point>> outlines(const Surface& surface, double level) {
  using Corner = std::pair<int, int>;      // column, row
  using Crossing = std::array<Corner, 2>;  // inside, outside
  const int last = surface.size - 1;
  const auto height = [&](Corner corner) {
    const auto [column, row] = corner;
    if (std::min(column, row) < 0 || std::max(column, row) > last) return -std::numeric_limits<double>::infinity();
    return surface.heights[row * surface.size + column];
  };
  const auto inside = [&](Corner corner) { return !(height(corner) < level); };
  const auto position = [&](const Crossing& crossing) {
    const double share = (height(crossing[0]) - level) / (height(crossing[0]) - height(crossing[1]));
    const Point from = surface.at(crossing[0].first, crossing[0].second);
    const Point to = surface.at(std::clamp(crossing[1].first, 0, last), std::clamp(crossing[1].second, 0, last));
    return std::isnan(share) ? to : Point{std::lerp(from.x, to.x, share), std::lerp(from.y, to.y, share)};
  };

  // Going round a cell, an outline joins each edge that leaves the inside to the next that enters it.
  std::map<Crossing, Crossing> next;
  for (int row = -1; row <= last; ++row) {
    for (int column = -1; column <= last; ++column) {
      const std::array<Corner, 4> cell{{{column, row}, {column + 1, row}, {column + 1, row + 1}, {column, row + 1}}};
      for (size_t i = 0; i < 4; ++i) {
        if (!inside(cell[i]) || inside(cell[(i + 1) % 4])) continue;
        size_t j = i + 2;
        while (!inside(cell[j % 4])) ++j;
        next[{cell[i], cell[(i + 1) % 4]}] = {cell[j % 4], cell[(j - 1) % 4]};
      }
    }
  }

  std::vector<std::vector<Point>> found;
  while (!next.empty()) {
    auto& outline = found.emplace_back();
    for (auto link = next.extract(next.begin()); link; link = next.extract(link.mapped())) {
      outline.push_back(position(link.key()));
    }
  }
  return found;
}

std::string draw(const ContourMap& map) {
  const Frame frame{80, 44, 400, 340, map.surface.x, map.surface.y};
  const Frame bar{frame.left + frame.width + 20, frame.top, 14, frame.height, {}, height_scale(map.surface)};
  const auto placed = [&](std::vector<Point> points) {
    for (Point& point : points) point = frame.place(point);
    return points;
  };

  Svg svg;
  svg.title({frame.left, 26}, map.title);
  svg.box({frame.left, frame.top}, frame.width, frame.height, band_fill(0));
  for (int band = 1; band < bands; ++band) {
    auto above = outlines(map.surface, bar.y.value(static_cast<double>(band) / bands));
    std::transform(above.begin(), above.end(), above.begin(), placed);
    svg.area(above, band_fill(band) + " stroke='white' stroke-opacity='0.25' stroke-width='0.5'");
  }
  const double legend = frame.top + frame.height + 60;
  draw_path(svg, placed(map.path), {frame.left, legend});
  svg.axes(frame, map.x_label, map.y_label);
  draw_colour_bar(svg, bar, map.height_label);
  return svg.document(bar.left + 90, legend + 14);
}

}  // namespace nnc::plot
