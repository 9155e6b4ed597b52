// A table in memory, with each column read as its field needs it.
#pragma once

#include "tools/data/fit/table/roles.h"
#include "tools/data/fit/table/time_columns.h"
#include "tools/data/table/cells.h"

namespace nnc::data {

struct Table {
  TableFile file;
  std::vector<Profile> profiles;
  Roles roles;
  std::vector<ColumnPlan> plans;
  Cells cells;
  std::vector<TimeColumns> times;  // what may tell the time, if this is a series; the likeliest first

  /// "data.csv, line 5, column 2 (`age`)"
  [[nodiscard]] std::string place_of(int64_t row, size_t column) const { return place(file, cells.line(row), column); }
  /// Empty if the cell is missing.
  [[nodiscard]] std::string text_at(int64_t row, size_t column) const;
  [[nodiscard]] std::string shown_column(size_t column) const { return shown_columns(file, {column})[0]; }
};

Table read_table(const Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect);

/// What a column is to the field that it goes to.
ColumnSchema::Kind kind_of(const Role& role, const Profile& profile);

}  // namespace nnc::data
