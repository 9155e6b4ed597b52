// Numbers as people and spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>

namespace nnc::data {

/// Besides plain forms, takes `1,234.5`, `$12` and `12%` (0.12). `mark` is the decimal mark. NaN is not a number.
std::optional<double> parse_number(std::string_view text, char mark = '.');

/// With either decimal mark.
bool is_number(std::string_view text);

/// Yes or no, in the usual spellings.
std::optional<bool> truth_of(std::string_view text);

struct Quantity {
  std::string_view number;
  std::string_view unit;  // in the singular; empty if the text is no number with a unit
};

/// `12 kg`, `3 years` or `20°C`. The number is all of any other text.
Quantity split_unit(std::string_view text);

}  // namespace nnc::data
