#include "ir/type.h"

#include <array>
#include <functional>
#include <numeric>

#include <fmt/format.h>

namespace nnc {

int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

int byte_size(Storage storage) {
  constexpr std::array sizes{1, 1, 2, 2, 4, 4, 8, 4, 8};
  return sizes.at(static_cast<size_t>(storage));
}

std::string to_string(DType dtype) {
  constexpr std::array names{"float", "int", "bool"};
  return names.at(static_cast<size_t>(dtype));
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const Type& type) {
  return to_string(type.dtype) + (type.shape.empty() ? "" : to_string(type.shape));
}

}  // namespace nnc
