// Users' text: decoding it, comparing it, and showing it in messages.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/data/bytes.h"

namespace nnc::data {

/// Drops a byte-order mark, and converts UTF-16 that has one. Other bytes stay as they are, whatever their encoding.
Bytes decode_text(const Bytes& bytes, const std::string& name);

struct Character {
  std::string_view bytes;
  int32_t code = -1;  // negative for a byte that is not UTF-8
};

/// `text` must not be empty.
Character first_character(std::string_view text);
bool is_utf8(std::string_view text);

/// With composed accents (NFC), so that text which looks the same is the same.
std::string composed(std::string_view text);

/// Without what people do not mean as a difference: case, width, spaces, underscores and a final period.
std::string folded(std::string_view text);

/// In lower case, and from before any `.gz`.
std::string extension(const std::filesystem::path& path);

/// For a message: in backticks, cut if long, and with nothing that a terminal would act on.
std::string shown(std::string_view text);
std::vector<std::string> shown(const std::vector<std::string>& texts);

/// "a, b, c", or the first of a long list and how many more there are.
std::string listed(const std::vector<std::string>& items);

/// "1 row", "2 rows", "3 classes".
std::string counted(int64_t count, std::string_view noun);

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

/// A map that is searched by `string_view` without a copy.
template <class Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

}  // namespace nnc::data
