// Arranges a table's rows as series: one after another, each in time order.
#pragma once

#include "tools/data/fit/table/table.h"

namespace nnc::data {

/// What lies between a row and the one before it.
enum class Break : uint8_t { None, Gap, Series };

/// Reorders the cells, and saves the id and time columns in the schema. Gives a break for each row.
/// `span` is the rows of one example.
std::vector<Break> arrange_series(Loading& loading, Table& table, int64_t span);

/// The rows that have something in some cell.
Rows filled_rows(const Table& table);

}  // namespace nnc::data
