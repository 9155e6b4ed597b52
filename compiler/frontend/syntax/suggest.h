// Finds the name that a mistyped one was meant to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nnc::frontend {

/// The end of a message, "; did you mean `relu`?", or nothing if no candidate is near.
std::string did_you_mean(std::string_view typed, const std::vector<std::string_view>& candidates);

}  // namespace nnc::frontend
