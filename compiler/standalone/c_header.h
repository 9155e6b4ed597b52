// The header of a compiled model, in the common part of C11 and C++.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/loop/library.h"

namespace nnc {

/// The text with `_` for every byte that C allows in no name, and never starting with a digit.
std::string c_identifier(std::string text);

/// Whether it starts as `c_header` does.
bool is_generated_header(std::string_view text);

std::string c_header(const loop::Library& library, const std::vector<std::string>& variables, const std::string& cpu);

}  // namespace nnc
