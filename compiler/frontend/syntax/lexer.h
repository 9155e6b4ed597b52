// Cuts a source into tokens.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "ir/diagnostic.h"

namespace nnc::frontend {

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Symbol, LineEnd, End };

  Kind kind = Kind::End;
  uint32_t begin = 0;
  uint32_t end = 0;
};

/// Throws `Error` if the text is past the limit.
void check_size(const Source& source);

/// The last token is `End`. Brackets match and nest within the limit, and no line ends inside `()` or `[]`.
std::vector<Token> tokenize(const std::shared_ptr<const Source>& source);

}  // namespace nnc::frontend
