#include "ir/drawing.h"

#include <array>

namespace nnc::drawing {

const Colours& colours(Part part) {
  static constexpr std::array<Colours, 3> by_part{
      {{"#2b6cb0", "#dbeafe"}, {"#c05621", "#ffe8d1"}, {"#2f855a", "#d9f5e0"}}};
  return by_part[static_cast<size_t>(part)];
}

std::string label(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') text += '\\';
      text += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
    }
  }
  return '"' + text + '"';
}

}  // namespace nnc::drawing
