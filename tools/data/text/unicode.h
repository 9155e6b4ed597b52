// Users' text: decoding it, and comparing it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/data/files/bytes.h"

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

/// How many of a terminal's columns the text takes.
size_t display_width(std::string_view text);

/// With composed accents (NFC), so that text which looks the same is the same.
std::string composed(std::string_view text);

/// Without what people do not mean as a difference: case, width, spaces, underscores and a final period.
std::string folded(std::string_view text);

/// The words of a name such as `user_id`, `UserID` or `time (s)`, in lower case.
std::vector<std::string> words_of(std::string_view name);

}  // namespace nnc::data
