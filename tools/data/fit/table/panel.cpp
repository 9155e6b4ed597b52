#include "tools/data/fit/table/panel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "tools/data/text/date.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

// A few repeated times are slips, or the hour that comes twice in autumn.
constexpr int64_t rows_per_tolerated_tie = 10;
constexpr int64_t most_chance_ties = 4;  // that a feature may happen to tell apart
constexpr double enough_told_apart = 0.95;

uint64_t bits_at(const Table& table, int64_t row, size_t column) {
  return std::bit_cast<uint64_t>(table.cells.at(row, column));
}

uint64_t mix(uint64_t key, uint64_t value) {
  return std::rotl((key ^ value ^ (value >> 32U)) * 0x9e3779b97f4a7c15U, 29);
}

Columns columns_read(const Table& table) {
  Columns columns;
  for (size_t column = 0; column < table.plans.size(); ++column) {
    if (table.plans[column].has_cells() && !table.cells.dictionary(column).overflowed) columns.push_back(column);
  }
  return columns;
}

/// The rows that share their time with another.
class Ties {
 public:
  Ties(const Table& table, const Timeline& timeline) : table_(table) {
    for (size_t series = 0; series < timeline.series.size(); ++series) {
      const Rows& rows = timeline.series[series];
      size_t largest = 0;
      for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
        while (end < rows.size() && timeline.times[rows[end]] == timeline.times[rows[begin]]) ++end;
        for (size_t i = begin; i < end && end - begin > 1; ++i) ties_.push_back({rows[i], series, mix(1, rows[begin])});
        largest = std::max(largest, end - begin);
      }
      // Series may come and go, but an id has about as many values as one time has rows, and they recur.
      most_ids_ += std::min(2 * largest, rows.size() / 2);
    }
  }

  /// The share of them that these columns tell apart. None if they have too many values for an id.
  [[nodiscard]] double told_apart(const Columns& columns) const {
    std::unordered_set<uint64_t> ids;
    std::unordered_set<uint64_t> rows;
    for (const Tie& tie : ties_) {
      uint64_t id = mix(1, tie.series);
      for (const size_t column : columns) id = mix(id, bits_at(table_, tie.row, column));
      ids.insert(id);
      if (ids.size() > most_ids_) return 0;
      rows.insert(mix(mix(2, id), tie.time));
    }
    return static_cast<double>(rows.size()) / static_cast<double>(ties_.size());
  }

 private:
  struct Tie {
    int32_t row;
    size_t series;
    uint64_t time;
  };

  const Table& table_;
  std::vector<Tie> ties_;
  size_t most_ids_ = 0;
};

Columns likely_id(const Table& table, const Timeline& timeline) {
  const Ties ties(table, timeline);
  Columns together;
  double best = ties.told_apart({});
  for (const size_t column : columns_read(table)) {
    if (table.roles.is_target(column)) continue;
    if (ties.told_apart({column}) >= enough_told_apart) return {column};
    together.push_back(column);
    const double share = ties.told_apart(together);
    if (share <= best) together.pop_back();
    best = std::max(best, share);
  }
  return best >= enough_told_apart ? together : Columns();
}

/// How many blocks of equal cells the column has, or 0 if a value comes back.
int64_t count_blocks(const Table& table, size_t column) {
  std::unordered_set<double> seen;
  double last = NAN;
  for (int64_t row = 0; row < table.cells.rows(); ++row) {
    const double cell = table.cells.at(row, column);
    if (std::isnan(cell) || cell == last) continue;
    if (!seen.insert(last = cell).second) return 0;
  }
  return std::ssize(seen);
}

/// Whether no flag, training or name has said what else the column is.
bool is_unexplained(const Loading& loading, const Table& table, size_t column) {
  return !table.profiles[column].declared && !table.roles.is_target(column) &&
         !was_in_training(loading, table.file, column) &&
         std::ranges::none_of(table.times, [&](const TimeColumns& time) { return time.columns[0] == column; });
}

bool takes_turns(const Table& table, const Timeline& timeline, size_t column, size_t target) {
  std::unordered_map<double, int32_t> last_rows;
  std::vector<double> periods;
  size_t changes = 0;
  double own_steps = 0;
  double mixed_steps = 0;
  int32_t before = 0;
  for (const int32_t row : timeline.series[0]) {
    const double value = table.cells.at(row, target);
    if (std::isnan(value) || std::isnan(table.cells.at(row, column))) continue;
    if (auto [last, is_new] = last_rows.try_emplace(table.cells.at(row, column), row); !is_new) {
      changes += last->second != before;
      own_steps += std::abs(value - table.cells.at(last->second, target));
      mixed_steps += std::abs(value - table.cells.at(before, target));
      periods.push_back(timeline.times[row] - timeline.times[last->second]);
      last->second = row;
    }
    before = row;
  }
  if (periods.size() < 4 * last_rows.size() || 4 * changes <= 3 * periods.size() || 3 * own_steps >= mixed_steps)
    return false;
  // Shifts, weekdays and seasons take turns too.
  const auto middle = periods.begin() + std::ssize(periods) / 2;
  std::ranges::nth_element(periods, middle);
  return std::ranges::none_of(std::array{1.0, 7.0, 365.0},
                              [&](double days) { return std::abs(*middle / seconds_per_day / days - 1) < 0.01; });
}

}  // namespace

void check_no_id_among_ties(const Table& table, const Timeline& timeline) {
  if (timeline.tied_rows <= most_chance_ties && timeline.tied_rows * rows_per_tolerated_tie < table.cells.rows())
    return;
  const Columns id = likely_id(table, timeline);
  if (id.empty()) return;
  fail(
      "{} seems to hold several series: the times in {} repeat, and {} tells those rows apart. Name what tells series "
      "apart with --id-column, or all that tells the time with --time-column",
      table.file.name, table.shown_column(timeline.columns[0]), listed(shown_columns(table.file, id)));
}

void check_ties_have_an_order(const Table& table, const Timeline& timeline) {
  if (timeline.turns == 0) return;
  const Columns columns = columns_read(table);
  int64_t differing = 0;
  for (const Rows& rows : timeline.series) {
    for (size_t i = 1; i < rows.size(); ++i) {
      const auto differs = [&](size_t c) { return bits_at(table, rows[i], c) != bits_at(table, rows[i - 1], c); };
      differing += timeline.times[rows[i]] == timeline.times[rows[i - 1]] && std::ranges::any_of(columns, differs);
    }
  }
  if (differing * rows_per_tolerated_tie < table.cells.rows()) return;
  fail(
      "the times in {} of {} repeat and are out of order. If it holds several series, name what tells them apart with "
      "--id-column; else name all that tells the time with --time-column",
      table.shown_column(timeline.columns[0]), table.file.name);
}

void check_no_blocks(const Loading& loading, const Table& table, int64_t span) {
  for (const size_t column : columns_read(table)) {
    const Profile& profile = table.profiles[column];
    const bool may_be_id =
        profile.kind == Profile::Kind::Text || (profile.kind == Profile::Kind::Number && profile.unmarked);
    if (!may_be_id || !is_unexplained(loading, table, column)) continue;
    const int64_t blocks = count_blocks(table, column);
    if (blocks < 2 || blocks * span > table.cells.rows()) continue;
    fail(
        "{} seems to hold {} series, one for each value of {}. Say so with --id-column, or keep it as a feature with "
        "--category or --number",
        table.file.name, blocks, table.shown_column(column));
  }
}

void check_none_take_turns(const Loading& loading, const Table& table, const Timeline& timeline) {
  const Columns columns = columns_read(table);
  const auto target = std::ranges::find_if(columns, [&](size_t column) {
    return table.roles.is_target(column) && table.plans[column].mode == ColumnPlan::Mode::Number;
  });
  if (!timeline.has_dates || target == columns.end()) return;
  for (const size_t column : columns) {
    const bool may_be_id = table.profiles[column].kind == Profile::Kind::Text || may_number_rows(table.file, column);
    if (!may_be_id || !is_unexplained(loading, table, column) || !takes_turns(table, timeline, column, *target))
      continue;
    fail(
        "{} seems to hold several series that take turns, one for each value of {}. Say so with --id-column, or keep "
        "it as a feature with --category or --number",
        table.file.name, table.shown_column(column));
  }
}

}  // namespace nnc::data
