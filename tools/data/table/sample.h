// The first rows of a table, split by the separator that suits them best.
#pragma once

#include "tools/data/table/layout.h"

namespace nnc::data {

struct Sample {
  Dialect dialect;  // its width is that of most rows
  std::vector<Record> records;
};

Sample take_sample(std::string_view text, const LayoutHints& hints);

/// How many of the cells are names that a header may hold.
size_t known_names(const Record& record, const LayoutHints& hints);

}  // namespace nnc::data
