// A hash map whose keys are text.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace nnc::data {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

/// A map that is searched by `string_view` without a copy.
template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace nnc::data
