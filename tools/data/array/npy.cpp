// NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, then its numbers.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <map>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t header_alignment = 64;
constexpr size_t largest_header = 1 << 20;  // only a structured array's comes near it

/// NumPy writes a kind and a size, such as `f4`, but the format allows any name of a type.
std::string_view sized_code(std::string_view code) {
  static const std::map<std::string_view, std::string_view> codes = {
      {"?", "b1"}, {"bool", "b1"},    {"b", "i1"}, {"int8", "i1"},    {"B", "u1"}, {"uint8", "u1"},
      {"h", "i2"}, {"int16", "i2"},   {"H", "u2"}, {"uint16", "u2"},  {"i", "i4"}, {"int32", "i4"},
      {"I", "u4"}, {"uint32", "u4"},  {"q", "i8"}, {"int64", "i8"},   {"Q", "u8"}, {"uint64", "u8"},
      {"e", "f2"}, {"float16", "f2"}, {"f", "f4"}, {"float32", "f4"}, {"d", "f8"}, {"float64", "f8"}};
  const auto found = codes.find(code);
  return found == codes.end() ? code : found->second;
}

/// The dictionary, without its blanks and with one kind of quote.
class Header {
 public:
  Header(std::string_view text, const std::string& name) : text_(text), name_(name) {
    std::erase_if(text_, [](unsigned char c) { return std::isspace(c); });
    std::replace(text_.begin(), text_.end(), '"', '\'');
  }

  [[nodiscard]] Element element() const {
    if (after("descr").starts_with('[')) refuse("a structured array");
    const std::string_view type = enclosed("descr", '\'', '\'');
    const std::string_view code = sized_code(type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0));
    const bool big_endian = type.starts_with('>');
    using enum Element::Kind;
    if (code == "b1") return {Unsigned, 1};
    for (int size : {1, 2, 4, 8, int{sizeof(long double)}}) {
      if (size <= 8 && code == fmt::format("u{}", size)) return {Unsigned, size, big_endian};
      if (size <= 8 && code == fmt::format("i{}", size)) return {Signed, size, big_endian};
      if (size >= 2 && code == fmt::format("f{}", size)) return {Float, size, big_endian};
    }
    switch (code.empty() ? 0 : code[0]) {
      case 'c': refuse("complex numbers");
      case 'U': refuse("Unicode text");
      case 'S': refuse("text");
      case 'O': refuse("Python objects");
      case 'M':
      case 'm': refuse("dates or times");
      default: refuse("the type " + shown(type));
    }
  }

  [[nodiscard]] Order order() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) damaged();
    return value.starts_with("True") ? Order::ColumnMajor : Order::RowMajor;
  }

  [[nodiscard]] Shape shape() const {
    Shape shape;
    for (std::string_view rest = enclosed("shape", '(', ')'); !rest.empty();) {
      auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), shape.emplace_back());
      if (error != std::errc()) damaged();
      rest.remove_prefix(end - rest.data());
      if (rest.starts_with('L')) rest.remove_prefix(1);  // as Python 2 wrote sizes
      if (rest.starts_with(',')) rest.remove_prefix(1);
    }
    return shape;
  }

 private:
  [[noreturn]] void damaged() const { fail("{} has a damaged .npy header", name_); }
  [[noreturn]] void refuse(const std::string& what) const {
    fail("{} holds {}, but only arrays of real numbers can be read", name_, what);
  }

  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const size_t at = text_.find(label);
    if (at == std::string::npos) damaged();
    return std::string_view(text_).substr(at + label.size());
  }

  [[nodiscard]] std::string_view enclosed(std::string_view key, char open, char close) const {
    const std::string_view value = after(key);
    const size_t end = value.find(close, 1);
    if (!value.starts_with(open) || end == std::string_view::npos) damaged();
    return value.substr(1, end - 1);
  }

  std::string text_;
  const std::string& name_;
};

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(magic); }

Array read_npy(const Bytes& bytes, const std::string& name) {
  const std::string_view file = bytes.view;
  if (!is_npy(file)) fail("{} is not a .npy file", name);
  if (file.size() < 12) fail("{} is truncated within its header", name);
  const uint8_t version = file[6];
  const uint8_t minor = file[7];
  if (version < 1 || version > 3 || minor != 0) fail("{} has the unknown .npy version {}.{}", name, version, minor);
  const size_t begin = version == 1 ? 10 : 12;
  size_t size = 0;
  std::memcpy(&size, file.data() + 8, begin - 8);
  if (size > file.size() - begin) fail("{} is truncated within its header", name);
  if (size > largest_header) fail("{} has a damaged .npy header", name);
  const Header header(file.substr(begin, size), name);
  const Element element = header.element();
  return make_array(name, bytes.slice(begin + size), element, header.shape(), header.order());
}

std::string npy_header(std::string_view type, const Shape& shape) {
  std::string sizes;
  for (int64_t size : shape) sizes += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", type, sizes);
  text.append(header_alignment - (magic.size() + 4 + text.size() + 1) % header_alignment, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) + static_cast<char>(text.size() >> 8) + text;
}

}  // namespace nnc::data
