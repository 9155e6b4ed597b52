#include "tools/train/plane.h"

#include <utility>

#include "tools/train/shuffle.h"

namespace nnc::train {
namespace {

Vector difference(Vector a, const Vector& b) {
  add_scaled(a, -1, b);
  return a;
}

/// Scales to length 1, and returns the length that it had.
double normalise(Vector& v) {
  const double length = norm(v);
  for (double& element : v) element /= length > 0 ? length : 1;
  return length;
}

Vector random_vector(size_t size, Random& random) {
  Vector v(size);
  for (double& element : v) element = random.uniform() - 0.5;
  return v;
}

/// Takes the leading eigenvector out of a Gram matrix, by power iteration, and returns it with its eigenvalue.
std::pair<Vector, double> deflate(std::vector<Vector>& gram, Random& random) {
  Vector v = random_vector(gram.size(), random);
  double value = 0;
  for (int iteration = 0; iteration < 300; ++iteration) {
    Vector product;
    for (const Vector& row : gram) product.push_back(dot(row, v));
    value = normalise(product);
    v = std::move(product);
  }
  for (size_t i = 0; i < gram.size(); ++i) add_scaled(gram[i], -value * v[i], v);
  return {v, value};
}

}  // namespace

Vector Plane::point(plot::Point at) const {
  Vector point = origin;
  add_scaled(point, at.x, axes[0]);
  add_scaled(point, at.y, axes[1]);
  return point;
}

plot::Point Plane::project(const Vector& point) const {
  const Vector offset = difference(point, origin);
  return {dot(offset, axes[0]), dot(offset, axes[1])};
}

// A path has few points and many dimensions, so the eigenproblem is solved among the points.
Plane principal_plane(const std::vector<Vector>& path) {
  Plane plane{path.back()};
  std::vector<Vector> gram(path.size(), Vector(path.size()));
  double total = 0;
  for (size_t i = 0; i < path.size(); ++i) {
    const Vector offset = difference(path[i], plane.origin);
    for (size_t j = 0; j <= i; ++j) gram[i][j] = gram[j][i] = dot(offset, difference(path[j], plane.origin));
    total += gram[i][i];
  }

  Random random(0);
  for (size_t k = 0; k < 2; ++k) {
    const auto [mix, spread] = deflate(gram, random);
    Vector& axis = plane.axes[k] = Vector(plane.origin.size());
    if (spread > 1e-10 * total) {
      for (size_t i = 0; i < path.size(); ++i) add_scaled(axis, mix[i], difference(path[i], plane.origin));
      plane.shares[k] = spread / total;
    } else {
      axis = random_vector(axis.size(), random);  // the path is straight, so any direction is as good
    }
    if (k == 1) add_scaled(axis, -dot(axis, plane.axes[0]), plane.axes[0]);
    // The sign is arbitrary: let the path come from the left and from below.
    if (dot(axis, difference(path.front(), plane.origin)) > 0) axis = difference(Vector(axis.size()), axis);
    normalise(axis);
  }
  return plane;
}

}  // namespace nnc::train
