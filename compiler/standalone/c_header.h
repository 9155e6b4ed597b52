// The header of a compiled model, in the common part of C11 and C++.
#pragma once

#include <string>
#include <vector>

#include "ir/loop/library.h"

namespace nnc {

/// The text with `_` for every byte that C allows in no name, and never starting with a digit.
std::string c_identifier(std::string text);

std::string c_header(const loop::Library& library, const std::vector<std::string>& variables, const std::string& cpu);

}  // namespace nnc
