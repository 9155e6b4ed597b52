// Finds the table in a text file: its separator, its header, and where its rows begin and end.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/data/files/bytes.h"
#include "tools/data/table/missing.h"
#include "tools/data/table/records.h"

namespace nnc::data {

/// What is known before the file is read.
struct LayoutHints {
  std::optional<Dialect> dialect;
  std::optional<bool> header;
  std::optional<bool> usual_header;  // as in training, to settle doubt
  std::set<std::string> names;       // that a header may hold, folded
  MissingCells missing;
};

struct TableFile {
  Bytes text;
  std::string name;
  MissingCells missing;

  Dialect dialect;
  bool has_header = false;
  std::vector<std::string> columns;  // distinct; `column 3` for one with no name
  std::vector<std::string> header;   // as written
  std::vector<bool> named;
  std::vector<bool> numeric;  // mostly, in the first rows
  Position first_row;
  std::vector<int64_t> skipped_lines;  // above the rows, besides the header
};

/// Throws `Error` if there are no rows, or if it is in doubt whether the first is a header.
TableFile open_table(const Bytes& text, const std::string& name, const LayoutHints& hints);

/// Calls `visit` with each row, which has a cell for every column and may be blank, until it returns false.
/// Gives the lines that it skipped: comments, repeated headers, and notes and totals at the end.
/// Throws `Error` at a row of another length.
std::vector<int64_t> for_each_row(const TableFile& file, const std::function<bool(const Record&)>& visit);

/// "data.csv, line 5, column 2 (`age`)"
std::string place(const TableFile& file, int64_t line, size_t column);

}  // namespace nnc::data
