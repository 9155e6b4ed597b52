// The files of `prelude/`, embedded in the program.
#pragma once

#include <vector>

#include "compiler/frontend/syntax/syntax.h"

namespace nnc::frontend {

/// Parsed on first use.
const std::vector<Statement>& prelude();

}  // namespace nnc::frontend
