#include "tools/data/fit/table/timeline.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "tools/data/text/date.h"
#include "tools/data/text/number.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Evidence = TimeColumns::Evidence;
using Times = std::vector<double>;
using Parse = std::function<std::optional<double>(std::string_view)>;

// In usual steps. A long weekend in daily data is no gap.
constexpr double longest_step = 7;
constexpr double step_tolerance = 0.15;  // months differ by less

struct Parsed {
  Times times;                   // by row
  std::optional<int64_t> fault;  // the first row that does not parse
};

Parsed parse_column(const Table& table, size_t column, const Parse& parse) {
  Parsed parsed{Times(table.cells.rows(), NAN)};
  for (int64_t row = 0; row < table.cells.rows(); ++row) {
    if (std::isnan(table.cells.at(row, column))) continue;
    const std::optional<double> time = parse(table.text_at(row, column));
    if (!time || !std::isfinite(*time)) return {{}, row};
    parsed.times[row] = *time;
  }
  return parsed;
}

/// Numbers, times of day or months.
Parsed parse_plain(const Table& table, size_t column) {
  const char mark = table.plans[column].mode == ColumnPlan::Mode::Number ? '.' : table.plans[column].mark;
  return parse_column(table, column, [&](std::string_view text) {
    const std::optional<double> number = parse_number(text, mark);
    return number ? number : parse_date_part(text);
  });
}

/// The distinct values, in order.
Times levels_of(Times times) {
  std::erase_if(times, [](double time) { return std::isnan(time); });
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end()), times.end());
  return times;
}

double smallest_step(const Times& levels, double limit) {
  for (size_t i = 1; i < levels.size(); ++i) limit = std::min(limit, levels[i] - levels[i - 1]);
  return limit;
}

/// Each further column, such as the month after the year, divides one step of those before it.
void add_parts(Timeline& timeline, const std::vector<Times>& parts) {
  if (parts.empty()) return;
  double unit = smallest_step(levels_of(timeline.times), timeline.has_dates ? seconds_per_day : 1);
  for (const Times& part : parts) {
    const Times levels = levels_of(part);
    if (levels.size() < 2) continue;
    const double step = smallest_step(levels, INFINITY);
    unit /= levels.back() - levels.front() + step;
    for (size_t row = 0; row < part.size(); ++row) timeline.times[row] += (part[row] - levels.front()) * unit;
    unit *= step;
  }
}

/// A row with no time lies evenly between its neighbours.
void interpolate(Times& times, const Rows& rows) {
  std::optional<size_t> last;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (std::isnan(times[rows[i]])) continue;
    for (size_t k = last.value_or(i) + 1; k < i; ++k) {
      times[rows[k]] = std::lerp(times[rows[*last]], times[rows[i]],
                                 static_cast<double>(k - *last) / static_cast<double>(i - *last));
    }
    last = i;
  }
}

void find_gaps(Timeline& timeline, const Rows& rows) {
  const auto step_to = [&](size_t i) { return timeline.times[rows[i]] - timeline.times[rows[i - 1]]; };
  Times steps;
  for (size_t i = 1; i < rows.size(); ++i) {
    if (step_to(i) > 0) steps.push_back(step_to(i));
    timeline.tied_rows += step_to(i) == 0;
  }
  if (steps.empty()) return;
  const auto middle = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, middle);
  timeline.steps += std::ssize(steps);
  for (size_t i = 1; i < rows.size(); ++i) {
    timeline.usual_steps += std::abs(step_to(i) - *middle) <= step_tolerance * *middle;
    timeline.gaps += timeline.after_gap[rows[i]] = step_to(i) > longest_step * *middle;
  }
}

void add_series(Timeline& timeline, Rows rows) {
  Times& times = timeline.times;
  int64_t forward = 0;
  int64_t backward = 0;
  double last = NAN;
  for (const int32_t row : rows) {
    forward += times[row] > last;
    backward += times[row] < last;
    if (!std::isnan(times[row])) last = times[row];
  }
  timeline.backward_steps += backward;
  timeline.turns += std::min(forward, backward);
  if (forward == 0 || backward == 0) interpolate(times, rows);
  std::erase_if(rows, [&](int32_t row) { return std::isnan(times[row]); });
  // In a file that runs backwards, the rows of one time do too.
  std::ranges::sort(rows, {}, [&](int32_t row) { return std::pair(times[row], backward > forward ? -row : row); });
  find_gaps(timeline, rows);
  timeline.series.push_back(std::move(rows));
}

[[noreturn]] void fail_at(const Table& table, int64_t row, size_t column) {
  fail(
      "{}: {} is not a date or time like the others. Write it as 2020-12-31, name another column with --time-column, "
      "or --drop this one to take the rows as they come",
      table.place_of(row, column), shown(table.text_at(row, column)));
}

/// Each different way to read the column as dates. `fault` becomes the furthest row at which one failed.
std::vector<Timeline> date_readings(const Table& table, size_t column, std::string_view only_order, int64_t& fault) {
  std::vector<Timeline> readings;
  const auto is_new = [&](const Times& times) {
    const auto same = [](double a, double b) { return a == b || std::isnan(a); };
    return std::ranges::none_of(readings,
                                [&](const Timeline& other) { return std::ranges::equal(other.times, times, same); });
  };
  size_t alike = 0;
  for (const std::string_view order : date_orders) {
    if (!only_order.empty() && order != only_order) continue;
    for (const int first_year : {1969, 1940, 1900}) {
      Parsed parsed =
          parse_column(table, column, [&](std::string_view text) { return parse_date(text, {order, first_year}); });
      fault = std::max(fault, parsed.fault.value_or(0));
      if (parsed.fault) break;
      if (!is_new(parsed.times)) {
        alike += first_year == 1969;
        break;
      }
      readings.push_back({std::move(parsed.times), {}, std::string(order), true});
    }
  }
  if (alike + 1 == date_orders.size()) readings[0].date_order.clear();
  return readings;
}

/// The right reading keeps the file in order, or else leaves no gap. Among equals, the order of the rows must agree.
Timeline likeliest(std::vector<Timeline> readings, const Table& table) {
  const auto flaws = [](const Timeline& timeline) { return std::pair(timeline.turns > 0, timeline.gaps > 0); };
  Timeline& best =
      *std::ranges::min_element(readings, {}, [&](const Timeline& t) { return std::pair(flaws(t), t.gaps); });
  for (const Timeline& other : readings) {
    if (flaws(other) != flaws(best) || other.series == best.series) continue;
    const std::string column = table.shown_column(other.columns[0]);
    if (other.date_order == best.date_order)
      fail("the dates in {} of {} may cross a century; write their years in full", column, table.file.name);
    fail(
        "the dates in {0} of {1} run in one order as {2}, and in another as {3}. Say which with --dates {2} or --dates "
        "{3}",
        column, table.file.name, best.date_order, other.date_order);
  }
  return std::move(best);
}

}  // namespace

std::optional<Timeline> read_timeline(const Loading& loading, const Table& table, const TimeColumns& time,
                                      const std::vector<Rows>& series) {
  const size_t first = time.columns[0];
  const std::string& flagged_order = loading.request.table.date_order;
  int64_t fault = 0;
  std::vector<Timeline> readings =
      date_readings(table, first, flagged_order.empty() ? loading.schema.date_order : flagged_order, fault);
  if (readings.empty() && flagged_order.empty()) readings = date_readings(table, first, "", fault);
  if (readings.empty()) {
    Parsed plain = parse_plain(table, first);
    if (plain.fault && (time.evidence == Evidence::Hint || loading.keeps_old_rules())) return std::nullopt;
    if (plain.fault) fail_at(table, std::max(fault, *plain.fault), first);
    readings.push_back({std::move(plain.times)});
  }

  Columns columns = {first};
  std::vector<Times> parts;
  for (const size_t column : std::span(time.columns).subspan(1)) {
    Parsed part = parse_plain(table, column);
    if (part.fault && time.evidence == Evidence::Given) fail_at(table, *part.fault, column);
    if (part.fault) continue;
    columns.push_back(column);
    parts.push_back(std::move(part.times));
  }
  for (Timeline& timeline : readings) {
    timeline.columns = columns;
    timeline.after_gap.resize(timeline.times.size());
    add_parts(timeline, parts);
    for (const Rows& rows : series) add_series(timeline, rows);
  }
  return loading.keeps_old_rules() ? std::move(readings[0]) : likeliest(std::move(readings), table);
}

}  // namespace nnc::data
