// A table in memory, with each column read as its field needs it.
#pragma once

#include "tools/data/fit/table/roles.h"
#include "tools/data/table/cells.h"

namespace nnc::data {

struct Table {
  TableFile file;
  std::vector<Profile> profiles;
  Roles roles;
  std::vector<ColumnPlan> plans;
  Cells cells;

  /// "data.csv, line 5, column 2 (`age`)"
  [[nodiscard]] std::string place_of(int64_t row, size_t column) const { return place(file, cells.line(row), column); }
  [[nodiscard]] std::string shown_column(size_t column) const { return shown_columns(file, {column})[0]; }
};

Table read_table(const Loading& loading, const Bytes& text, const std::string& name, std::optional<Dialect> dialect);

/// What a column is to the field that it goes to.
ColumnSchema::Kind kind_of(const Role& role, const Profile& profile);

}  // namespace nnc::data
