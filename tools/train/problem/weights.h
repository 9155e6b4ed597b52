// The values of a model's variables, outside any executable.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/type.h"

namespace nnc::train {

using Vector = std::vector<double>;

/// A tensor that is only as wide as its precision.
struct Array {
  Shape shape;
  std::variant<std::vector<float>, Vector> values;

  [[nodiscard]] size_t size() const { return element_count(shape); }
  [[nodiscard]] bool is_finite() const;
  [[nodiscard]] Vector doubles() const;
  void assign(std::span<const double> numbers);

  bool operator==(const Array&) const = default;
};

/// F32 or F64.
Storage storage_for(DType dtype, Precision precision);

Array filled(const Type& type, Precision precision, double value = 0);

using Weights = std::map<std::string, Array>;

/// An array that is copied out only when it is wanted, so that a large set of them takes no more memory than one.
struct LazyArray {
  Shape shape;
  Storage storage = Storage::F32;
  std::function<Array()> fetch;
};

using LazyWeights = std::map<std::string, LazyArray>;

/// It refers to the arrays.
LazyWeights lazy(const Weights& weights);

/// The named arrays end to end, as one point in weight space, and back.
Vector flatten(const Weights& weights, const std::vector<std::string>& names);
void unflatten(std::span<const double> point, const std::vector<std::string>& names, Weights& weights);

double dot(const Vector& a, const Vector& b);
double norm(const Vector& a);

/// y += factor * x
void add_scaled(Vector& y, double factor, const Vector& x);

}  // namespace nnc::train
