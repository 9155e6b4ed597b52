// Tells the user what was understood of a table.
#pragma once

#include "tools/data/fit/table/learn.h"

namespace nnc::data {

/// The rows, features and classes, the lines that were skipped, and the columns of each field.
/// `window` is the rows in one example of a series, or else 0.
void report_table(Loading& loading, const Table& table, size_t examples, int64_t window);

/// Each column that gives no feature, and why.
std::vector<std::string> left_out_columns(const Table& table, const Learned& learned);

}  // namespace nnc::data
