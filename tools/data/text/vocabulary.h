// The characters or words of a text model, and the classes that stand for them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::data {

struct Vocabulary {
  std::vector<std::string> tokens;  // by class
  bool words = false;
  bool padded = false;  // class 0 pads and class 1 is unknown, as for sentences

  /// Throws `Error` at a token that has no class, unless `padded`.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view text) const;

  /// Each word comes with the space before it, so that pieces can be printed one after another.
  [[nodiscard]] std::string decode(std::span<const int32_t> classes) const;
};

}  // namespace nnc::data
