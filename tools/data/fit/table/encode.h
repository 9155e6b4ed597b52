// Turns a table's cells into dense rows of numbers, as a schema says.
#pragma once

#include "tools/data/fit/table/series.h"

namespace nnc::data {

struct Matrix {
  Bytes bytes;
  Storage storage = Storage::F32;
  int64_t width = 0;
  std::vector<int64_t> categories;  // as in `FieldData`
};

/// One for each role, with a row for each of the table's. It uses up the cells, and reports what it filled.
/// `used` says which rows' inputs matter. With the `breaks` of a series, a blank takes the value before it.
std::vector<Matrix> encode_table(Loading& loading, Table& table, const std::vector<bool>& used,
                                 const std::vector<Break>& breaks);

}  // namespace nnc::data
