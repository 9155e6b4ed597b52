#include "tools/data/array/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "ir/diagnostic.h"

namespace nnc::data {
namespace {

static_assert(std::endian::native == std::endian::little);

using Kind = Element::Kind;

constexpr size_t largest_rank = 64;  // NumPy's; a field's own rank is checked with the model

/// The storage that holds every value of an element, or most nearly does.
Storage storage_for(Element element) {
  const int size = element.size;
  if (element.kind == Kind::Signed) {
    return size == 1 ? Storage::I8 : size == 2 ? Storage::I16 : size == 4 ? Storage::I32 : Storage::I64;
  }
  if (size >= 8) return Storage::F64;
  if (element.kind == Kind::Unsigned) return size == 1 ? Storage::U8 : size == 2 ? Storage::U16 : Storage::U32;
  return Storage::F32;
}

bool has_own_storage(Element element) {
  return byte_size(storage_for(element)) == element.size && (element.kind != Kind::Unsigned || element.size < 8);
}

template <class T>
T load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// The magnitude of a float with this many bits of exponent and fraction, if it is finite.
double small_float(unsigned bits, int exponent_bits, int fraction_bits) {
  const int exponent = (bits >> fraction_bits) & ((1 << exponent_bits) - 1);
  const int significand = (bits & ((1 << fraction_bits) - 1)) | (exponent > 0 ? 1 << fraction_bits : 0);
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
}

double half_float(uint16_t bits) {
  const unsigned magnitude = bits & 0x7fff;
  const double value = magnitude < 0x7c00 ? small_float(bits, 5, 10) : magnitude == 0x7c00 ? INFINITY : NAN;
  return bits == magnitude ? value : -value;
}

/// The value of an element that has no storage of its own.
double widen(const char* bytes, Element element) {
  const auto byte = load<uint8_t>(bytes);
  const int sign = byte & 0x80 ? -1 : 1;
  switch (element.kind) {
    case Kind::BrainFloat: return std::bit_cast<float>(uint32_t{load<uint16_t>(bytes)} << 16);
    case Kind::FloatE5M2: return half_float(byte << 8);
    case Kind::FloatE4M3: return (byte & 0x7f) == 0x7f ? NAN : sign * small_float(byte, 4, 3);
    case Kind::FloatE4M3Fnuz: return byte == 0x80 ? NAN : sign * small_float(byte, 4, 3) / 2;
    case Kind::FloatE5M2Fnuz: return byte == 0x80 ? NAN : sign * small_float(byte, 5, 2) / 2;
    case Kind::FloatE8M0: return byte == 0xff ? NAN : std::ldexp(1.0, byte - 127);
    case Kind::Float:
      return element.size == 2 ? half_float(load<uint16_t>(bytes)) : static_cast<double>(load<long double>(bytes));
    default: return static_cast<double>(load<uint64_t>(bytes));
  }
}

/// Visits a file's elements in row-major order.
class Cursor {
 public:
  Cursor(const Shape& shape, Order order) {
    int64_t stride = 1;
    for (int64_t size : order == Order::ColumnMajor ? shape : Shape{element_count(shape)}) {
      axes_.insert(axes_.begin(), {size, stride});
      stride *= size;
    }
  }

  int64_t next() {
    const int64_t current = offset_;
    for (Axis& axis : axes_) {
      offset_ += axis.stride;
      if (++axis.index < axis.size) break;
      offset_ -= axis.stride * axis.size;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t index = 0;
  };

  std::vector<Axis> axes_;  // the fastest first
  int64_t offset_ = 0;
};

Bytes convert(const Array& source, Element element, Order order) {
  const int64_t count = source.bytes.view.size() / element.size;
  const int size = byte_size(source.storage);
  const bool same_type = has_own_storage(element);
  Buffer buffer = allocate(static_cast<double>(count) * size, source.name);
  Cursor cursor(source.shape, order);
  for (int64_t i = 0; i < count; ++i) {
    char bytes[sizeof(long double)] = {};
    std::memcpy(bytes, source.bytes.view.data() + cursor.next() * element.size, element.size);
    if (element.big_endian) std::reverse(bytes, bytes + element.size);
    if (same_type) {
      std::memcpy(buffer.data.get() + i * size, bytes, size);
    } else if (source.storage == Storage::F32) {
      buffer.as<float>()[i] = static_cast<float>(widen(bytes, element));
    } else {
      buffer.as<double>()[i] = widen(bytes, element);
    }
  }
  return buffer.bytes();
}

void check_size(const Array& array, Element element) {
  if (array.shape.size() > largest_rank) fail("{} has {} axes, which is too many", array.name, array.shape.size());
  // Empty axes are counted apart, so that no product of the others can overflow later.
  int64_t size = element.size;
  for (int64_t axis : array.shape) {
    if (axis < 0 || __builtin_mul_overflow(size, std::max<int64_t>(axis, 1), &size)) {
      fail("{} has the impossible shape {}", array.name, to_string(array.shape));
    }
  }
  if (std::count(array.shape.begin(), array.shape.end(), 0) > 0) size = 0;
  const auto found = static_cast<int64_t>(array.bytes.view.size());
  if (found == size) return;
  fail("{} is {}: the shape {} needs {} bytes, but there are {}", array.name, found < size ? "truncated" : "too long",
       to_string(array.shape), size, found);
}

}  // namespace

Array make_array(const std::string& name, const Bytes& bytes, Element element, const Shape& shape, Order order) {
  Array array{name, shape, storage_for(element), bytes};
  check_size(array, element);
  const bool reordered = (element.big_endian && element.size > 1) || (order == Order::ColumnMajor && shape.size() > 1);
  if (bytes.view.empty()) {
    array.bytes = {};
  } else if (reordered || !has_own_storage(element)) {
    array.bytes = convert(array, element, order);
  } else if (reinterpret_cast<uintptr_t>(bytes.view.data()) % element.size != 0) {
    array.bytes = copy_bytes(bytes.view);
  }
  return array;
}

}  // namespace nnc::data
