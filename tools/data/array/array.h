// Arrays of real numbers: as files store them, and as compiled code reads them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/type.h"
#include "tools/data/files/bytes.h"

namespace nnc::data {

/// How a file stores one number.
struct Element {
  enum class Kind : uint8_t {
    Unsigned,
    Signed,
    Float,
    BrainFloat,
    FloatE4M3,
    FloatE5M2,
    FloatE4M3Fnuz,  // with a bias that is one higher, no infinity, and NaN in the place of −0
    FloatE5M2Fnuz,
    FloatE8M0,  // a power of two
  };

  Kind kind = Kind::Float;
  int size = 4;
  bool big_endian = false;
};

/// Aligned, row-major, and in the host's byte order.
struct Array {
  std::string name;  // for messages
  Shape shape;
  Storage storage = Storage::F32;
  Bytes bytes;

  [[nodiscard]] int64_t size() const { return bytes.view.size() / byte_size(storage); }
};

using Arrays = std::map<std::string, Array>;

enum class Order : bool { RowMajor, ColumnMajor };

/// Uses `bytes` in place if it can. Throws `Error` unless they are exactly what the shape needs.
Array make_array(const std::string& name, const Bytes& bytes, Element element, const Shape& shape,
                 Order order = Order::RowMajor);

/// Calls `function` with a pointer to the array's numbers, of their own type.
template <class Function>
void visit_numbers(const Array& array, Function function) {
  const void* numbers = array.bytes.view.data();
  switch (array.storage) {
    case Storage::U8: return function(static_cast<const uint8_t*>(numbers));
    case Storage::I8: return function(static_cast<const int8_t*>(numbers));
    case Storage::U16: return function(static_cast<const uint16_t*>(numbers));
    case Storage::I16: return function(static_cast<const int16_t*>(numbers));
    case Storage::U32: return function(static_cast<const uint32_t*>(numbers));
    case Storage::I32: return function(static_cast<const int32_t*>(numbers));
    case Storage::I64: return function(static_cast<const int64_t*>(numbers));
    case Storage::F32: return function(static_cast<const float*>(numbers));
    case Storage::F64: return function(static_cast<const double*>(numbers));
  }
}

/// Calls `function(index, value)` for each number, as a double.
template <class Function>
void for_each_number(const Array& array, Function function) {
  visit_numbers(array, [&, size = array.size()](const auto* numbers) {
    for (int64_t i = 0; i < size; ++i) function(i, static_cast<double>(numbers[i]));
  });
}

}  // namespace nnc::data
