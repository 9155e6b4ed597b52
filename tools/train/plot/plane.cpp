#include "tools/train/plot/plane.h"

#include <utility>

#include "tools/train/random.h"

namespace nnc::train {
namespace {

constexpr int power_iterations = 300;   // too few only where two directions show the path about equally well
constexpr double least_spread = 1e-10;  // as a share of the whole; less is rounding

Vector difference(Vector a, const Vector& b) {
  add_scaled(a, -1, b);
  return a;
}

/// (point − origin) · direction, with no copy.
double dot_from(const Vector& origin, const Vector& point, const Vector& direction) {
  double sum = 0;
  for (size_t i = 0; i < point.size(); ++i) sum += (point[i] - origin[i]) * direction[i];
  return sum;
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
  for (int iteration = 0; iteration < power_iterations; ++iteration) {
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
  Vector point(origin.size());
  for (size_t i = 0; i < point.size(); ++i) point[i] = origin[i] + at.x * axes[0][i] + at.y * axes[1][i];
  return point;
}

plot::Point Plane::project(const Vector& point) const {
  return {dot_from(origin, point, axes[0]), dot_from(origin, point, axes[1])};
}

// A path has few points and many dimensions, so the eigenproblem is solved among the points.
Plane principal_plane(const std::vector<Vector>& path) {
  Plane plane{path.back()};
  std::vector<Vector> gram(path.size(), Vector(path.size()));
  double total = 0;
  for (size_t i = 0; i < path.size(); ++i) {
    const Vector offset = difference(path[i], plane.origin);
    for (size_t j = 0; j <= i; ++j) gram[i][j] = gram[j][i] = dot_from(plane.origin, path[j], offset);
    total += gram[i][i];
  }

  Random random(0);
  for (size_t k = 0; k < 2; ++k) {
    const auto [mix, spread] = deflate(gram, random);
    Vector& axis = plane.axes[k] = Vector(plane.origin.size());
    if (spread > least_spread * total) {
      for (size_t i = 0; i < path.size(); ++i) add_scaled(axis, mix[i], difference(path[i], plane.origin));
      plane.shares[k] = spread / total;
    } else {
      axis = random_vector(axis.size(), random);  // the path is straight, so any direction is as good
    }
    if (k == 1) add_scaled(axis, -dot(axis, plane.axes[0]), plane.axes[0]);
    // The sign is arbitrary: let the path come from the left and from below.
    if (dot_from(plane.origin, path.front(), axis) > 0) axis = difference(Vector(axis.size()), axis);
    normalise(axis);
  }
  return plane;
}

}  // namespace nnc::train
