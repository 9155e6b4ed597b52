// The first rows of a table, split by the separator that suits them best.
#pragma once

#include "tools/data/table/layout.h"

namespace nnc::data {

struct Sample {
  Dialect dialect;  // its width is that of most rows
  std::vector<Record> records;
  std::vector<int64_t> comment_lines;  // above the records; the last comment is a record, as it may be the header
};

/// A line that starts with `# ` or `% `, or one of the declarations of an ARFF file.
bool is_comment(std::string_view text, const Record& record);

Sample take_sample(std::string_view text, const LayoutHints& hints);

/// How many of the cells are names that a header may hold.
size_t known_names(const Record& record, const LayoutHints& hints);

}  // namespace nnc::data
