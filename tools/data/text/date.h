// Dates and times of day as people and programs write them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace nnc::data {

constexpr double seconds_per_day = 86'400;

/// As `--dates` names them.
constexpr std::array<std::string_view, 3> date_orders = {"dmy", "mdy", "ymd"};

/// What a date such as 01/02/03 leaves open.
struct DateReading {
  std::string_view order;
  int first_year = 1969;  // of the hundred that two digits stand for
};

/// Seconds since 1970. Takes `2020-12-31T23:59+01:00`, `12/31/20 11:59 PM`, `31-Dec-20`, `Dec 2020`, `2020-12`,
/// `2020Q4`, `2020-W53`, `20201231` and the like.
std::optional<double> parse_date(std::string_view text, DateReading reading);

/// Whether `parse_date` gave this for a date such as `10-Dec`. Those all lie in one leap year.
bool lacks_year(double seconds);

/// In any reading.
bool may_be_date(std::string_view text);

/// The same, unless it is as likely a version or a code, as `1.2.10` and `SEPT2` are.
bool is_date(std::string_view text);

/// The seconds in a time of day, or the number in `Dec`, `Q4`, `FY2020` or `2020-21`.
std::optional<double> parse_date_part(std::string_view text);

}  // namespace nnc::data
