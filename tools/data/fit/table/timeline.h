// Reads the time of each row, and puts the rows of each series in that order.
#pragma once

#include "tools/data/fit/table/table.h"

namespace nnc::data {

struct Timeline {
  std::vector<double> times;  // by row; NaN if it is unknown
  Columns columns;            // that they come from
  std::string date_order;     // if they depend on it
  bool has_dates = false;
  bool parts_in_doubt = false;  // only a few steps of the later columns are out of order, so they may count otherwise

  std::vector<Rows> series;     // in time order, without the rows whose time is unknown
  std::vector<bool> after_gap;  // by row
  int64_t gaps = 0;
  int64_t steps = 0;  // between different times
  int64_t usual_steps = 0;
  int64_t backward_steps = 0;  // in the file's order
  int64_t turns = 0;           // steps against the direction of their series in the file
  int64_t wraps = 0;           // steps that only seemed to be, as from December to January with no year
  int64_t tied_rows = 0;       // that share their time with the row before

  [[nodiscard]] bool is_regular() const { return 2 * usual_steps > steps; }
};

/// `series` has the rows of each, in the file's order. Nothing if the columns are a guess that does not read as times.
/// Throws `Error` if they are more than a guess, or if the dates could run in two orders.
std::optional<Timeline> read_timeline(const Loading& loading, const Table& table, const TimeColumns& time,
                                      const std::vector<Rows>& series);

}  // namespace nnc::data
