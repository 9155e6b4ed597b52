#include "tools/data/fit/table/time_columns.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

using Evidence = TimeColumns::Evidence;

enum Unit : uint8_t { Year, Quarter, Month, Week, Day, Hour, Time, Minute, Second, Units };
constexpr std::array<std::string_view, Units> unit_names = {"year", "quarter", "month",  "week",  "day",
                                                            "hour", "time",    "minute", "second"};

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// `order_date` and `time (s)` tell the time, but `lap_time` does not.
bool is_named_time(const std::vector<std::string>& words) {
  if (words.empty()) return false;
  if (is_among(words.back(), {"date", "datetime", "timestamp"})) return true;
  return is_among(words[0], {"year", "time", "unix", "unixtime", "timestamp"}) &&
         std::all_of(words.begin() + 1, words.end(), [](const std::string& word) {
           return is_among(word, {"time", "stamp", "utc", "s", "sec", "seconds", "ms", "us", "ns", "min", "h"});
         });
}

bool has_range_of_times(const Profile& profile) {
  const auto within = [&](double low, double high) { return profile.low >= low && profile.high <= high; };
  return profile.unmarked && (within(1800, 2100) || within(180001, 210012) || within(18000101, 21001231) ||
                              within(6e8, 4e9) || within(6e11, 4e12));
}

std::optional<Evidence> evidence_of(const std::string& name, const Profile& profile) {
  if (profile.kind == Profile::Kind::Empty) return std::nullopt;
  if (profile.kind == Profile::Kind::Date) return Evidence::Dates;
  const std::vector<std::string> words = words_of(name);
  const bool is_number = profile.kind == Profile::Kind::Number;
  if (is_named_time(words) && (is_number || words.back() != "time")) return Evidence::Name;
  const std::string whole = folded(name);
  if (std::ranges::count(unit_names, whole) > 0 || is_among(whole, {"t", "ts", "step", "period", "epoch", "cycle"}))
    return Evidence::Hint;
  return is_number && has_range_of_times(profile) ? std::optional(Evidence::Hint) : std::nullopt;
}

}  // namespace

std::vector<TimeColumns> time_columns(const Loading& loading, const TableFile& file,
                                      const std::vector<Profile>& profiles, const Roles& roles) {
  if (!roles.times.empty()) return {{roles.times}};
  const bool is_trained = !loading.schema.columns.empty();
  std::vector<TimeColumns> found;
  std::array<std::optional<size_t>, Units> by_unit;
  for (size_t column = 0; column < profiles.size(); ++column) {
    const std::optional<Evidence> evidence = evidence_of(file.columns[column], profiles[column]);
    if (!evidence || roles.is_target(column) || std::ranges::count(roles.dropped, column) > 0 ||
        std::ranges::count(roles.ids, column) > 0)
      continue;
    // What training did not take for the time is not the time.
    if (is_trained && (loading.schema.from_0_2 ? evidence != Evidence::Dates : was_in_training(loading, file, column)))
      continue;
    found.push_back({{column}, *evidence});
    const size_t unit = std::ranges::find(unit_names, folded(file.columns[column])) - unit_names.begin();
    // Beside a date, a `time` that is a number is more likely a duration.
    const bool is_number = profiles[column].kind == Profile::Kind::Number;
    if (unit < Units && evidence != Evidence::Dates && (unit != Time || !is_number)) by_unit[unit] = column;
  }
  if (by_unit[Month] && by_unit[Day]) by_unit[Week].reset();

  const auto unit_of = [&](const TimeColumns& time) {
    return static_cast<size_t>(std::ranges::find(by_unit, time.columns[0]) - by_unit.begin());
  };
  std::ranges::sort(found, {},
                    [&](const TimeColumns& time) { return std::tuple(time.evidence, unit_of(time), time.columns[0]); });
  for (TimeColumns& time : found) {
    for (size_t unit = unit_of(time) < Units ? unit_of(time) + 1 : size_t{Hour}; unit < Units; ++unit) {
      if (by_unit[unit]) time.columns.push_back(*by_unit[unit]);
    }
  }
  return found;
}

}  // namespace nnc::data
