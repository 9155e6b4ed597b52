#include "tools/data/fit/table/timeline.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <tuple>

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

/// Each further column, such as the month after the year, divides one step of those before it, starting with `unit`.
void add_parts(Timeline& timeline, const std::vector<Times>& parts, double unit) {
  for (const Times& part : parts) {
    const Times levels = levels_of(part);
    if (levels.size() < 2) continue;
    const double step = smallest_step(levels, INFINITY);
    unit /= levels.back() - levels.front() + step;
    for (size_t row = 0; row < part.size(); ++row) timeline.times[row] += (part[row] - levels.front()) * unit;
    unit *= step;
  }
}

struct Direction {
  int64_t forward = 0;
  int64_t backward = 0;

  [[nodiscard]] int64_t turns() const { return std::min(forward, backward); }
  [[nodiscard]] bool is_reversed() const { return backward > forward; }
};

Direction direction_of(const Times& times, const Rows& rows) {
  Direction direction;
  double last = NAN;
  for (const int32_t row : rows) {
    direction.forward += times[row] > last;
    direction.backward += times[row] < last;
    if (!std::isnan(times[row])) last = times[row];
  }
  return direction;
}

/// A year may be written only beside its first month.
void carry_down(Times& times, const Rows& rows) {
  for (size_t i = 1; i < rows.size(); ++i) {
    if (std::isnan(times[rows[i]])) times[rows[i]] = times[rows[i - 1]];
  }
}

/// After which written times may start again.
struct Cycle {
  double length = 0;
  double most = 1;  // that a time may lag by
};

/// If each step back is a short step forward into the next cycle, the file is in order, and its times are made to
/// agree.
void unwrap(Timeline& timeline, Rows rows, Cycle cycle) {
  Times& times = timeline.times;
  const Direction direction = direction_of(times, rows);
  if (direction.turns() == 0 || cycle.length == 0) return;
  std::erase_if(rows, [&](int32_t row) { return std::isnan(times[row]); });
  if (direction.is_reversed()) std::ranges::reverse(rows);
  const double slack = 1e-6 * cycle.length;
  Times unwrapped = {times[rows[0]]};
  for (size_t i = 1; i < rows.size(); ++i) {
    const double written_step = times[rows[i]] - times[rows[i - 1]];
    const double cycles = std::max(0.0, std::ceil((unwrapped.back() - times[rows[i]] - slack) / cycle.length));
    const double time = times[rows[i]] + cycles * cycle.length;
    const double step = time - unwrapped.back();
    const bool collides = step < slack && std::abs(written_step) > slack;
    // With nothing to count the cycles, a long step forward may as well be a short one back.
    const bool must_be_short = written_step < 0 || std::isinf(cycle.most);
    if (cycles > cycle.most || collides || (must_be_short && step > cycle.length / 2 + slack)) return;
    unwrapped.push_back(time);
  }
  for (size_t i = 0; i < rows.size(); ++i) times[rows[i]] = unwrapped[i];
  timeline.wraps += direction.turns();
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
  const Direction direction = direction_of(times, rows);
  timeline.backward_steps += direction.backward;
  timeline.turns += direction.turns();
  if (direction.turns() == 0) interpolate(times, rows);
  std::erase_if(rows, [&](int32_t row) { return std::isnan(times[row]); });
  // In a file that runs backwards, the rows of one time do too.
  std::ranges::sort(rows, {}, [&](int32_t row) { return std::pair(times[row], direction.is_reversed() ? -row : row); });
  find_gaps(timeline, rows);
  timeline.series.push_back(std::move(rows));
}

bool is_yearless(const Timeline& timeline) {
  return timeline.has_dates && std::ranges::any_of(timeline.times, lacks_year);
}

void arrange(Timeline& timeline, const std::vector<Times>& parts, const std::vector<Rows>& series, bool unwraps) {
  std::vector<Direction> without_parts;
  for (const Rows& rows : series) {
    without_parts.push_back(direction_of(timeline.times, rows));
    if (!parts.empty() && without_parts.back().turns() == 0) carry_down(timeline.times, rows);
  }
  const double unit =
      parts.empty() ? 0 : smallest_step(levels_of(timeline.times), timeline.has_dates ? seconds_per_day : 1);
  add_parts(timeline, parts, unit);
  // A fiscal year or a day may start anywhere, clocks go back in autumn, and a date may not say its year.
  const std::array<Cycle, 3> cycles = {
      {{unit}, {timeline.has_dates ? 3600.0 : 0}, {is_yearless(timeline) ? 366 * seconds_per_day : 0, INFINITY}}};
  timeline.after_gap.resize(timeline.times.size());
  for (size_t i = 0; i < series.size(); ++i) {
    for (const Cycle& cycle : cycles) {
      if (unwraps) unwrap(timeline, series[i], cycle);
    }
    const Direction direction = direction_of(timeline.times, series[i]);
    timeline.parts_in_doubt |=
        (without_parts[i].turns() == 0 && without_parts[i].is_reversed() == direction.is_reversed() &&
         direction.turns() > 0 && 4 * direction.turns() < std::ssize(series[i]));
    add_series(timeline, series[i]);
  }
}

/// Whether the numbers in labels such as `Week 9` or `1-12` rise from row to row.
bool labels_rise(const Table& table, size_t column, const Rows& rows) {
  Times last;
  for (const int32_t row : rows) {
    Times numbers;
    bool in_number = false;
    for (const char c : table.text_at(row, column)) {
      const bool is_digit = c >= '0' && c <= '9';
      if (is_digit && !in_number) numbers.push_back(0);
      if (is_digit) numbers.back() = 10 * numbers.back() + (c - '0');
      in_number = is_digit;
    }
    if (numbers <= last) return false;
    last = std::move(numbers);
  }
  return true;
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
Timeline likeliest(std::vector<Timeline> readings, const Table& table, Evidence evidence) {
  // Only an unbroken run of months or quarters shows that the 10 in `Dec-10` is a year.
  const auto is_unbroken = [](const Timeline& t) {
    return !is_yearless(t) && t.usual_steps == t.steps &&
           smallest_step(levels_of(t.times), INFINITY) < 100 * seconds_per_day;
  };
  const auto shows_years = [&](const Timeline& t) { return is_unbroken(t) && t.steps >= 12 && t.tied_rows == 0; };
  if (std::ranges::any_of(readings, shows_years)) std::erase_if(readings, is_yearless);
  const auto flaws = [](const Timeline& timeline) { return std::pair(timeline.turns > 0, timeline.gaps > 0); };
  Timeline& best =
      *std::ranges::min_element(readings, {}, [&](const Timeline& t) { return std::tuple(flaws(t), t.gaps, t.wraps); });
  const bool may_sort = is_yearless(best) ? evidence == Evidence::Given : is_unbroken(best);
  if (best.turns > 0 && !may_sort && std::ranges::any_of(readings, is_yearless)) {
    fail(
        "the dates in {} of {} are out of order, and may have no year. Sort them within one year with --time-column "
        "and --dates dmy, say that they have years with --dates ymd, or --drop them to take the rows as they come",
        table.shown_column(best.columns[0]), table.file.name);
  }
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
    const auto is_in_order = [&](const Rows& rows) { return labels_rise(table, first, rows); };
    if (plain.fault && time.evidence == Evidence::Name && std::ranges::all_of(series, is_in_order)) return std::nullopt;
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
    arrange(timeline, parts, series, !loading.keeps_old_rules());
  }
  return loading.keeps_old_rules() ? std::move(readings[0]) : likeliest(std::move(readings), table, time.evidence);
}

}  // namespace nnc::data
