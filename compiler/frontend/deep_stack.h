// Parsing and evaluation recurse as deeply as a model nests, and the caller's thread may have a small stack.
#pragma once

#include <functional>

namespace nnc::frontend {

/// Runs `action` on a stack that holds any model within the limits, waits for it, and passes on what it throws.
void on_deep_stack(const std::function<void()>& action);

}  // namespace nnc::frontend
