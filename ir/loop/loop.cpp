#include "ir/loop/loop.h"

#include <algorithm>
#include <cstring>

namespace nnc::loop {

const Export* Program::find(const std::string& name) const {
  const auto found = std::ranges::find(exports, name, &Export::name);
  return found == exports.end() ? nullptr : &*found;
}

std::string to_bytes(const Export& tensor, std::span<const double> values) {
  std::string bytes;
  for (int64_t flat = 0; flat < std::ssize(values); ++flat) {
    size_t element = 0;
    int64_t rest = flat;
    for (size_t dim = tensor.shape.size(); dim-- > 0; rest /= tensor.shape[dim])
      element += rest % tensor.shape[dim] * tensor.strides[dim];
    const auto put = [&](auto value) {
      bytes.resize(std::max(bytes.size(), (element + 1) * sizeof value));
      std::memcpy(&bytes[element * sizeof value], &value, sizeof value);
    };
    const double value = values[flat];
    tensor.storage == Storage::F64   ? put(value)
    : tensor.storage == Storage::F32 ? put(static_cast<float>(value))
                                     : put(static_cast<int32_t>(value));
  }
  return bytes;
}

}  // namespace nnc::loop
