// Line charts: panels side by side, with one horizontal axis and one legend.
#pragma once

#include <string>
#include <vector>

#include "tools/train/plot/svg.h"

namespace nnc::plot {

/// Curves of one name look the same in every panel.
struct Curve {
  std::string name;
  std::vector<Point> points;
  bool exploded = false;  // then it may leave the panel, so that it does not flatten the others
};

struct Panel {
  std::string label;
  std::vector<Curve> curves;
};

/// A named stretch of the horizontal axis, which lasts until the next one.
struct Mark {
  double from = 0;
  std::string name;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Panel> panels;
  std::vector<Mark> marks;

  /// Adds the curve to the panel with this label, which is made if there is none.
  void add(const std::string& label, Curve curve);
};

std::string draw(const Chart& chart);

}  // namespace nnc::plot
