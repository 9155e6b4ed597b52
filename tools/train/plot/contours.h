// Filled contours of a function of two variables, with a path on top.
#pragma once

#include <string>
#include <vector>

#include "tools/train/plot/svg.h"

namespace nnc::plot {

/// Heights at `size` by `size` evenly spaced points, row by row from the low end of `y`.
struct Surface {
  Scale x;
  Scale y;
  int size = 0;
  std::vector<double> heights;

  [[nodiscard]] Point at(int column, int row) const;
};

/// The closed outlines of where the surface is at least `level` high, or is not a number.
std::vector<std::vector<Point>> outlines(const Surface& surface, double level);

struct ContourMap {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::string height_label;
  Surface surface;
  std::vector<Point> path;
};

std::string draw(const ContourMap& map);

}  // namespace nnc::plot
