// Decides from its cells whether each column holds numbers, dates or text, and which decimal mark it has.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/data/table/layout.h"

namespace nnc::data {

/// Text with more values than this is not a category.
constexpr size_t category_limit = 100;

struct Profile {
  enum class Kind : uint8_t { Empty, Number, Date, Text };

  Kind kind = Kind::Empty;  // a column of numbers or dates may still hold stray text
  bool declared = false;    // by `--category` or `--number`

  std::optional<char> mark;  // if the column or the rest of the file shows it
  std::string doubt;         // a message, if only an unknown mark would tell what a cell such as 1,234 means
  std::string unit;          // that follows its numbers
  bool unmarked = true;      // no number has a point or a comma
  double low = 0;
  double high = 0;

  size_t distinct = 0;  // counted to just past `category_limit`
  bool all_different = false;
  double mean_length = 0;

  [[nodiscard]] bool is_category() const {
    return kind == Kind::Text && (declared || (distinct <= category_limit && !all_different));
  }
};

struct Survey {
  std::vector<Profile> columns;
  bool complete = false;  // every row was seen
};

enum class Depth : bool { FirstRows, AllRows };

/// `mark` is the decimal mark of the columns that do not show their own, if it is known.
Survey survey_table(const TableFile& file, Depth depth, std::optional<char> mark);

}  // namespace nnc::data
