// Turns a table's cells into dense rows of numbers, as a schema says.
#pragma once

#include "tools/data/fit/table/table.h"

namespace nnc::data {

struct Matrix {
  Bytes bytes;
  Storage storage = Storage::F32;
  int64_t width = 0;
};

/// One for each role, with a row for each of the table's. It uses up the cells, and reports what it filled.
/// `used` says which rows' inputs matter.
std::vector<Matrix> encode_table(Loading& loading, Table& table, const std::vector<bool>& used);

}  // namespace nnc::data
