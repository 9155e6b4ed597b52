// The characters or words of a text model, and the classes that stand for them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::data {

struct Vocabulary {
  static constexpr int64_t reserved_classes = 2;  // if `padded`

  std::vector<std::string> tokens;  // by class
  bool words = false;
  bool padded = false;  // class 0 pads and class 1 is unknown, as for sentences

  /// The first class that stands for text.
  [[nodiscard]] size_t first_token() const { return padded ? reserved_classes : 0; }

  /// Throws `Error` at a token that has no class, unless `padded`.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view text) const;

  /// Each word comes with the space before it, so that pieces can be printed one after another.
  [[nodiscard]] std::string decode(std::span<const int32_t> classes) const;
};

}  // namespace nnc::data
