// Users' text, lists and counts as they appear in messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::data {

/// Cut if long, and with nothing that a terminal would act on.
std::string printable(std::string_view text);

/// The same in backticks.
std::string shown(std::string_view text);
std::vector<std::string> shown(const std::vector<std::string>& texts);

/// "a, b, c", or the first of a long list and how many more there are.
std::string listed(const std::vector<std::string>& items);

/// "1 row", "2 rows", "3 classes".
std::string counted(int64_t count, std::string_view noun);

}  // namespace nnc::data
