// The types of values: an element kind and a static shape.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nnc {

/// `Int` has 32 bits. The width of `Float` is the `Precision` that a graph is compiled for.
enum class DType : uint8_t { Float, Int, Bool };

/// `BF16` is `F32` with the operands of large products rounded.
enum class Precision : uint8_t { F32, F64, BF16 };

/// How the numbers of a data set lie in memory, in the host's byte order.
enum class Storage : uint8_t { U8, I8, U16, I16, U32, I32, I64, F32, F64 };

using Shape = std::vector<int64_t>;

struct Type {
  DType dtype = DType::Float;
  Shape shape;

  bool operator==(const Type&) const = default;
};

/// A value on the host, in row-major order. Every element kind fits a double exactly.
struct Tensor {
  Shape shape;
  std::vector<double> values;

  bool operator==(const Tensor&) const = default;
};

int64_t element_count(const Shape& shape);
int byte_size(Storage storage);

std::string to_string(DType dtype);
std::string to_string(const Shape& shape);  // [28, 28]
std::string to_string(const Type& type);    // float[28, 28]

}  // namespace nnc
