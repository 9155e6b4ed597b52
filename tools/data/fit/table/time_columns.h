// Finds the columns that may tell a series' time, from their names and their first cells.
#pragma once

#include "tools/data/fit/table/roles.h"

namespace nnc::data {

struct TimeColumns {
  /// The less sure, the more its values must look like times.
  enum class Evidence : uint8_t {
    Given,  // by a flag or the weights
    Dates,
    Name,  // such as `year`
    Hint,  // a name such as `day`, or numbers that could be years or Unix times
  };

  Columns columns;  // the largest unit first, as in year, month
  Evidence evidence = Evidence::Given;
};

/// The likeliest first.
std::vector<TimeColumns> time_columns(const Loading& loading, const TableFile& file,
                                      const std::vector<Profile>& profiles, const Roles& roles);

}  // namespace nnc::data
