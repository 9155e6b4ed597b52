#include "tools/data/table/survey.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/diagnostic.h"
#include "tools/data/text/date.h"
#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr size_t sampled_cells = 200'000;
constexpr size_t fewest_sampled_rows = 10;
constexpr size_t most_levels = 10;  // of a category such as 0, 1, 2, 3+
constexpr size_t most_markers = 3;  // of ways in which one column says that a number is missing
constexpr size_t most_units = 4;    // enough to find the usual one behind a few strays

/// Counts cells, and their distinct values until there are more than `limit`.
struct Values {
  size_t count = 0;
  std::vector<size_t> hashes;

  void add(size_t hash, size_t limit) {
    ++count;
    if (hashes.size() <= limit && std::find(hashes.begin(), hashes.end(), hash) == hashes.end()) hashes.push_back(hash);
  }
};

/// What the numbers of a column show of its decimal mark and its range.
struct Numbers : Values {
  size_t points = 0;  // cells that are numbers only with a decimal point
  size_t commas = 0;
  double low = INFINITY;
  double high = -INFINITY;
  int64_t doubtful_line = 0;  // of the first cell that each mark gives another value, such as 1.200
  std::string doubtful_cell;
  bool doubtful_ends_in_zero = false;
  size_t unmarked = 0;
  double largest_unmarked = 0;

  /// False if the cell is no number.
  bool add(std::string_view cell, int64_t line, const MissingCells& missing) {
    const bool has_mark = cell.find_first_of(".,") != cell.npos;
    const std::optional<double> point = parse_number(cell, '.');
    const std::optional<double> comma = has_mark ? parse_number(cell, ',') : point;
    if (!point && !comma) return false;
    const double value = point ? *point : *comma;
    if (missing.has(value)) return true;
    Values::add(std::hash<double>()(value), most_levels);
    low = std::min(low, value);
    high = std::max(high, value);
    unmarked += !has_mark;
    if (!has_mark) largest_unmarked = std::max(largest_unmarked, std::abs(value));
    if (point == comma) return true;
    const bool is_dollars = cell.find('$') != cell.npos || cell.find("£") != cell.npos;
    if (!point || !comma || (is_dollars && cell.find(',') != cell.npos)) return ++(point ? points : commas);
    doubtful_ends_in_zero = doubtful_ends_in_zero || cell.ends_with('0');
    if (doubtful_line == 0) std::tie(doubtful_line, doubtful_cell) = std::pair(line, cell);
    return true;
  }

  /// Files without semicolons between cells have decimal points, unless the column's own numbers suggest otherwise:
  /// 950 beside 1.200 is no way to write decimals, and grouped thousands seldom all have one comma.
  [[nodiscard]] bool is_in_doubt(char separator) const {
    if (doubtful_line == 0) return false;
    if (doubtful_cell.find(',') == std::string::npos)
      return separator == ';' || largest_unmarked >= (doubtful_ends_in_zero ? 1 : 100);
    const bool may_be_round_decimals = 10 * unmarked < count && 1000 * largest_unmarked < 2 * high;
    return separator != ',' || largest_unmarked < 100 || may_be_round_decimals;
  }
};

struct Tally {
  Numbers numbers;
  Values texts;
  std::map<std::string, Numbers, std::less<>> quantities;  // those of the texts, by their unit
  size_t dates = 0;
  size_t possible_dates = 0;  // those too
  size_t codes = 0;           // texts with digits that cannot be dates
  size_t length = 0;
  bool only_markers = true;

  void add(std::string_view cell, int64_t line, const MissingCells& missing) {
    if (missing.has(cell) || numbers.add(cell, line, missing)) return;
    texts.add(TextHash()(cell), category_limit);
    length += cell.size();
    only_markers = only_markers && is_foreign_missing(cell);
    if (const bool is_sure = is_date(cell); is_sure || may_be_date(cell)) {
      dates += is_sure;
      ++possible_dates;
      return;
    }
    codes += cell.find_first_of("0123456789") != cell.npos;
    if (const auto [number, unit] = split_unit(cell); !unit.empty()) {
      if (quantities.size() < most_units) quantities.try_emplace(std::string(unit));
      if (auto found = quantities.find(unit); found != quantities.end()) found->second.add(number, line, missing);
    }
  }

  /// The unit that most cells and nearly all the texts have, if there is one.
  [[nodiscard]] std::string unit() const {
    for (const auto& [name, measured] : quantities) {
      if (measured.count > numbers.count && 10 * measured.count >= 9 * texts.count) return name;
    }
    return "";
  }

  [[nodiscard]] const Numbers& numbers_in(const std::string& unit) const {
    return unit.empty() ? numbers : quantities.at(unit);
  }

  /// Of a column with both: are they numbers with stray text, or levels such as `3+`, or codes such as tickets?
  [[nodiscard]] bool text_is_stray() const {
    if (only_markers) return true;
    const bool few_numbers = numbers.hashes.size() <= most_levels;
    const bool few_texts = texts.hashes.size() <= most_markers;
    const bool text_recurs = texts.count >= 2 && 50 * texts.count > numbers.count;
    if (few_numbers && 2 * numbers.hashes.size() <= numbers.count && text_recurs) return false;
    if (numbers.count < texts.count) return few_texts && !few_numbers;
    return few_texts || 10 * texts.count <= numbers.count;
  }

  /// A few codes may look like dates by chance, as 11-2021 does beside 11-1011. Many do not.
  [[nodiscard]] bool holds_dates() const {
    const size_t count = numbers.count + texts.count;
    if (texts.hashes.size() <= most_levels) return 2 * dates > count && (codes <= 1 || 10 * codes < count);
    return 2 * dates > count || 20 * possible_dates >= 19 * count;
  }

  [[nodiscard]] Profile profile() const {
    const size_t count = numbers.count + texts.count;
    if (count == 0) return {};
    Profile profile{.kind = holds_dates() ? Profile::Kind::Date : Profile::Kind::Text, .unit = unit()};
    if (!profile.unit.empty() || (numbers.count > 0 && text_is_stray())) profile.kind = Profile::Kind::Number;

    const Numbers& seen = numbers_in(profile.unit);
    if (seen.points + seen.commas > 0) profile.mark = seen.commas > seen.points ? ',' : '.';
    profile.unmarked = seen.unmarked == seen.count;
    profile.low = seen.low;
    profile.high = seen.high;
    profile.distinct = numbers.hashes.size() + texts.hashes.size();
    profile.all_different = profile.distinct == count;
    profile.mean_length = static_cast<double>(length) / count;
    return profile;
  }
};

/// The decimal mark of every column of numbers that shows one.
std::optional<char> common_mark(const std::vector<Profile>& profiles) {
  std::set<char> marks;
  for (const Profile& profile : profiles) {
    if (profile.kind == Profile::Kind::Number && profile.mark) marks.insert(*profile.mark);
  }
  return marks.size() == 1 ? std::optional(*marks.begin()) : std::nullopt;
}

}  // namespace

Survey survey_table(const TableFile& file, Depth depth, std::optional<char> mark) {
  std::vector<Tally> tallies(file.columns.size());
  Survey survey{.complete = true};
  size_t rows = 0;
  for_each_row(file, [&](const Record& record) {
    if (depth == Depth::FirstRows && rows++ >= std::max(fewest_sampled_rows, sampled_cells / tallies.size())) {
      return survey.complete = false;
    }
    for (size_t i = 0; i < tallies.size(); ++i) tallies[i].add(record.cells[i], record.start.line, file.missing);
    return true;
  });
  for (const Tally& tally : tallies) survey.columns.push_back(tally.profile());

  const std::optional<char> common = mark ? mark : common_mark(survey.columns);
  for (size_t i = 0; i < tallies.size(); ++i) {
    Profile& profile = survey.columns[i];
    if (!profile.mark) profile.mark = common;
    const Numbers& numbers = tallies[i].numbers_in(profile.unit);
    if (profile.mark || !numbers.is_in_doubt(file.dialect.separator)) continue;
    profile.doubt = fmt::format(
        "{}: {} may have a decimal {}, or thousands. Say which mark is decimal with --decimal point or --decimal comma",
        place(file, numbers.doubtful_line, i), shown(numbers.doubtful_cell),
        numbers.doubtful_cell.find(',') == std::string::npos ? "point" : "comma");
  }
  return survey;
}

}  // namespace nnc::data
