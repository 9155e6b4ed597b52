// IDX, the format of MNIST: two zero bytes, a type, a rank, then big-endian sizes and numbers.
#include <optional>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"

namespace nnc::data {
namespace {

std::optional<Element> element_of(char type) {
  using enum Element::Kind;
  switch (type) {
    case 0x08: return Element{Unsigned, 1, true};
    case 0x09: return Element{Signed, 1, true};
    case 0x0b: return Element{Signed, 2, true};
    case 0x0c: return Element{Signed, 4, true};
    case 0x0d: return Element{Float, 4, true};
    case 0x0e: return Element{Float, 8, true};
    default: return std::nullopt;
  }
}

}  // namespace

bool is_idx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && element_of(bytes[2]) && bytes[3] != 0;
}

Array read_idx(const Bytes& bytes, const std::string& name) {
  if (!is_idx(bytes.view)) fail("{} is not an IDX file", name);
  Shape shape(static_cast<uint8_t>(bytes.view[3]));
  size_t offset = 4;
  if (bytes.view.size() < offset + 4 * shape.size()) fail("{} is truncated within its header", name);
  for (int64_t& size : shape) {
    for (uint8_t byte : bytes.view.substr(offset, 4)) size = size << 8 | byte;
    offset += 4;
  }
  return make_array(name, bytes.slice(offset), *element_of(bytes.view[2]), shape);
}

}  // namespace nnc::data
