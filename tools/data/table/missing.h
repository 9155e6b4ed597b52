// Recognises the cells that stand for no value.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace nnc::data {

class MissingCells {
 public:
  /// The usual markers, less the `ordinary` ones, and the `extra` ones.
  explicit MissingCells(const std::vector<std::string>& extra = {}, const std::vector<std::string>& ordinary = {});

  [[nodiscard]] bool has(std::string_view cell) const;
  /// So that `--missing -999` covers `-999.0`.
  [[nodiscard]] bool has(double number) const {
    return std::find(numbers_.begin(), numbers_.end(), number) != numbers_.end();
  }

 private:
  std::vector<std::string> texts_;
  std::vector<double> numbers_;
};

/// How other programs say that there is no value. Only `--missing` makes it so, but it is never a level or a header.
bool is_foreign_missing(std::string_view cell);

}  // namespace nnc::data
