#include "tools/data/fit/table/series.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "tools/data/fit/table/panel.h"
#include "tools/data/text/number.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Evidence = TimeColumns::Evidence;

/// In the order of their ids, so that the file's order changes nothing.
std::vector<Rows> rows_by_id(const Table& table) {
  if (table.roles.ids.empty()) return {all_rows(table.cells.rows(), table.file.name)};
  std::map<std::vector<std::pair<double, std::string>>, Rows> by_id;
  for (const int32_t row : filled_rows(table)) {
    std::vector<std::pair<double, std::string>> id;
    for (const size_t column : table.roles.ids) {
      std::string text = table.text_at(row, column);
      if (text.empty()) fail("{} is missing, so the row is in no series", table.place_of(row, column));
      const double number = parse_number(text).value_or(INFINITY);
      id.emplace_back(number, std::move(text));
    }
    by_id[std::move(id)].push_back(row);
  }
  std::vector<Rows> series;
  for (auto& [id, rows] : by_id) series.push_back(std::move(rows));
  return series;
}

/// Sorting by a duration or by the hour of the day would scramble a series, so a guess must prove itself.
bool is_plausible(const Table& table, const Timeline& timeline, Evidence evidence) {
  if (evidence <= Evidence::Dates || timeline.has_dates) return true;
  if (evidence == Evidence::Name && timeline.turns == 0) return true;
  if (!timeline.is_regular()) return false;
  if (timeline.turns == 0) return true;
  constexpr double longest_cycle = 366;
  if (table.profiles[timeline.columns[0]].high > longest_cycle) return 2 * timeline.tied_rows <= table.cells.rows();
  const bool wraps_round = timeline.turns <= std::ssize(timeline.series);
  return timeline.tied_rows == 0 && timeline.gaps == 0 && !wraps_round;
}

/// Rows are moved by one column of dates only if the others agree.
void check_other_dates(const Loading& loading, const Table& table, const Timeline& timeline) {
  for (const TimeColumns& other : table.times) {
    if (other.evidence != Evidence::Dates || other.columns[0] == timeline.columns[0]) continue;
    if (read_timeline(loading, table, other, timeline.series)->backward_steps == 0) continue;
    fail("{} and {} put the rows of {} in different orders. Say which is the time with --time-column",
         table.shown_column(timeline.columns[0]), table.shown_column(other.columns[0]), table.file.name);
  }
}

std::optional<Timeline> find_timeline(const Loading& loading, const Table& table, const std::vector<Rows>& series) {
  for (const TimeColumns& time : table.times) {
    std::optional<Timeline> timeline = read_timeline(loading, table, time, series);
    if (!timeline || (timeline->steps == 0 && time.evidence != Evidence::Given)) continue;
    const bool plausible = is_plausible(table, *timeline, time.evidence);
    if (plausible || timeline->is_regular()) check_no_id_among_ties(table, *timeline);
    if (plausible) {
      check_ties_have_an_order(table, *timeline);
      if (timeline->parts_in_doubt && time.evidence != Evidence::Given) {
        fail(
            "{} would move a few rows of {}, which may be in order already. To sort by them, name them with "
            "--time-column; to keep the order, --drop them",
            listed(shown_columns(table.file, timeline->columns)), table.file.name);
      }
      if (timeline->backward_steps > 0) check_other_dates(loading, table, *timeline);
      return timeline;
    }
    if (time.evidence == Evidence::Name && !table.profiles[time.columns[0]].declared) {
      fail(
          "{} of {} is out of order. If it is the time, say so with --time-column, and with --id-column what tells "
          "several series apart. If it is a feature, say so with --number",
          table.shown_column(time.columns[0]), table.file.name);
    }
  }
  return std::nullopt;
}

/// A blank row with no place in time is only padding.
void check_all_have_times(const Table& table, const Timeline& timeline) {
  for (const int32_t row : filled_rows(table)) {
    if (!std::isnan(timeline.times[row])) continue;
    const auto lacking =
        std::ranges::find_if(timeline.columns, [&](size_t column) { return std::isnan(table.cells.at(row, column)); });
    fail("{} is missing, so the row has no place in time",
         table.place_of(row, lacking == timeline.columns.end() ? timeline.columns[0] : *lacking));
  }
}

/// Weights from 0.2.0 took the rows as they came, and refused those that ran backwards.
Rows rows_as_before(const Loading& loading, const Table& table) {
  const Rows rows = filled_rows(table);
  for (const TimeColumns& time : table.times) {
    const std::optional<Timeline> timeline = read_timeline(loading, table, time, {rows});
    if (timeline && 10 * timeline->backward_steps > 8 * std::ssize(rows)) return {rows.rbegin(), rows.rend()};
  }
  return rows;
}

void remember(Loading& loading, const Table& table, const std::string& date_order) {
  const auto names = [&](const Columns& columns) {
    std::vector<std::string> result;
    for (const size_t column : columns) result.push_back(table.file.columns[column]);
    return result;
  };
  if (!table.roles.ids.empty()) loading.schema.id_columns = names(table.roles.ids);
  if (!table.roles.times.empty()) loading.schema.time_columns = names(table.roles.times);
  if (!date_order.empty()) loading.schema.date_order = date_order;
}

}  // namespace

std::vector<Break> arrange_series(Loading& loading, Table& table, int64_t span) {
  if (loading.keeps_old_rules()) {
    table.cells.choose(rows_as_before(loading, table));
    return std::vector<Break>(table.cells.rows());
  }
  const std::vector<Rows> series = rows_by_id(table);
  const std::optional<Timeline> timeline = find_timeline(loading, table, series);
  if (table.roles.ids.empty() && (!timeline || timeline->turns + timeline->wraps > 0))
    check_no_blocks(loading, table, span);
  if (table.roles.ids.empty() && timeline) check_none_take_turns(loading, table, *timeline);
  if (!table.roles.ids.empty())
    loading.note("{} series, by {}", series.size(), listed(shown_columns(table.file, table.roles.ids)));
  if (timeline) {
    check_all_have_times(table, *timeline);
    table.roles.times = timeline->columns;
    loading.note("Time: {}{}{}{}", listed(shown_columns(table.file, timeline->columns)),
                 timeline->date_order.empty() ? "" : ", read as " + timeline->date_order,
                 timeline->backward_steps > 0 ? "; the rows were put in its order" : "",
                 timeline->gaps > 0 ? "; no window spans its " + counted(timeline->gaps, "gap") : "");
  }
  if (loading.learns()) remember(loading, table, timeline ? timeline->date_order : "");

  Rows order;
  std::vector<Break> breaks;
  for (const Rows& rows : timeline ? timeline->series : series) {
    for (const int32_t row : rows) {
      order.push_back(row);
      breaks.push_back(row == rows[0]                         ? Break::Series
                       : timeline && timeline->after_gap[row] ? Break::Gap
                                                              : Break::None);
    }
  }
  table.cells.choose(std::move(order));
  return breaks;
}

Rows filled_rows(const Table& table) {
  Rows rows;
  std::ranges::set_difference(all_rows(table.cells.rows(), table.file.name), table.cells.blank_rows(),
                              std::back_inserter(rows));
  if (rows.empty()) fail("{} has no rows of data", table.file.name);
  return rows;
}

}  // namespace nnc::data
