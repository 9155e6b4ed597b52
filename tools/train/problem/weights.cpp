#include "tools/train/problem/weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nnc::train {

bool Array::is_finite() const {
  return std::visit(
      [](const auto& v) { return std::all_of(v.begin(), v.end(), [](auto x) { return std::isfinite(x); }); }, values);
}

Vector Array::doubles() const {
  return std::visit([](const auto& v) { return Vector(v.begin(), v.end()); }, values);
}

void Array::assign(std::span<const double> numbers) {
  std::visit([&](auto& v) { v.assign(numbers.begin(), numbers.end()); }, values);
}

Storage storage_for(DType dtype, Precision precision) {
  // A float cannot hold every int.
  return precision == Precision::F64 || dtype == DType::Int ? Storage::F64 : Storage::F32;
}

Array filled(const Type& type, Precision precision, double value) {
  const size_t size = element_count(type.shape);
  if (storage_for(type.dtype, precision) == Storage::F64) return {type.shape, Vector(size, value)};
  return {type.shape, std::vector<float>(size, static_cast<float>(value))};
}

LazyWeights lazy(const Weights& weights) {
  LazyWeights arrays;
  for (const auto& entry : weights) {
    const Array& array = entry.second;
    const Storage storage = std::holds_alternative<Vector>(array.values) ? Storage::F64 : Storage::F32;
    arrays[entry.first] = {array.shape, storage, [&array] { return array; }};
  }
  return arrays;
}

Vector flatten(const Weights& weights, const std::vector<std::string>& names) {
  Vector point;
  for (const std::string& name : names) {
    std::visit([&](const auto& v) { point.insert(point.end(), v.begin(), v.end()); }, weights.at(name).values);
  }
  return point;
}

void unflatten(std::span<const double> point, const std::vector<std::string>& names, Weights& weights) {
  for (const std::string& name : names) {
    Array& array = weights.at(name);
    array.assign(point.first(array.size()));
    point = point.subspan(array.size());
  }
}

double dot(const Vector& a, const Vector& b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

double norm(const Vector& a) { return std::sqrt(dot(a, a)); }

void add_scaled(Vector& y, double factor, const Vector& x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

}  // namespace nnc::train
