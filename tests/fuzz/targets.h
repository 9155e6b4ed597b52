// Each parser as a function of arbitrary bytes, for libFuzzer and for the seeded tests.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace nnc::fuzz {

/// Gives whether the bytes were accepted. A refusal must be an `Error`; what is accepted must keep its promises, or
/// the target throws `std::logic_error`.
using Target = bool (*)(std::string_view bytes);

/// By name, which is also that of its folder of seeds.
const std::map<std::string, Target>& targets();

}  // namespace nnc::fuzz
