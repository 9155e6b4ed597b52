// The plane of weight space that best shows a path.
#pragma once

#include <array>
#include <vector>

#include "tools/train/plot/svg.h"
#include "tools/train/problem/weights.h"

namespace nnc::train {

struct Plane {
  Vector origin;
  std::array<Vector, 2> axes;      // orthonormal
  std::array<double, 2> shares{};  // of the path's squared distance from the origin, along each

  [[nodiscard]] Vector point(plot::Point at) const;
  [[nodiscard]] plot::Point project(const Vector& point) const;
};

/// Through the path's end, along its two principal directions. It needs two dimensions or more.
Plane principal_plane(const std::vector<Vector>& path);

}  // namespace nnc::train
