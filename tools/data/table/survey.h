// Decides from its cells whether each column holds numbers or text, and which decimal mark it has.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/data/table/layout.h"

namespace nnc::data {

/// Text with more values than this is not a category.
constexpr size_t category_limit = 100;

struct Profile {
  enum class Kind : uint8_t { Empty, Number, Text };

  Kind kind = Kind::Empty;   // a column of numbers may still hold stray text
  std::optional<char> mark;  // if the column or the rest of the file shows it
  std::string doubt;         // a message, if only an unknown mark would tell what a cell such as 1,234 means
  size_t distinct = 0;       // counted to just past `category_limit`
  bool all_different = false;
  double mean_length = 0;
  bool newest_first = false;  // dates that run backwards

  [[nodiscard]] bool is_category() const { return kind == Kind::Text && distinct <= category_limit && !all_different; }
};

struct Survey {
  std::vector<Profile> columns;
  bool complete = false;  // every row was seen
};

enum class Depth : bool { FirstRows, AllRows };

Survey survey_table(const TableFile& file, Depth depth);

}  // namespace nnc::data
