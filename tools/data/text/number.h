// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

namespace nnc::data {

/// Besides plain forms, takes `1,234.5`, `$12` and `12%` (0.12). `mark` is the decimal mark. NaN is not a number.
std::optional<double> parse_number(std::string_view text, char mark = '.');

/// With either decimal mark.
bool is_number(std::string_view text);

}  // namespace nnc::data
