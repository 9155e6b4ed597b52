#include "tools/data/table/survey.h"

#include <algorithm>
#include <array>

#include "ir/diagnostic.h"
#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr size_t sampled_cells = 200'000;
constexpr size_t fewest_sampled_rows = 10;
constexpr size_t most_levels = 10;  // of a category such as 0, 1, 2, 3+
constexpr size_t most_markers = 3;  // of ways in which one column says that a number is missing

/// Counts cells, and their distinct values until there are more than `limit`.
struct Values {
  size_t count = 0;
  std::vector<size_t> hashes;

  void add(size_t hash, size_t limit) {
    ++count;
    if (hashes.size() <= limit && std::find(hashes.begin(), hashes.end(), hash) == hashes.end()) hashes.push_back(hash);
  }
};

/// Counts the dates that come before the one above them, whether the day or the month is written first.
class DateOrder {
 public:
  void add(std::string_view cell) {
    std::array<std::string, 2> keys;  // that sort by time
    if (cell.size() >= 7 && cell.find_first_not_of(digits) == 4 && (cell[4] == '-' || cell[4] == '/')) {
      keys.fill(std::string(cell));
    } else {
      const std::string_view first = take_number(cell);
      const std::string_view second = take_number(cell);
      const std::string_view year = take_number(cell);
      if (first.empty() || second.empty() || year.size() != 4) return;
      keys = {fmt::format("{}{:0>2}{:0>2}{}", year, first, second, cell),
              fmt::format("{}{:0>2}{:0>2}{}", year, second, first, cell)};
    }
    for (size_t i : {0, 1}) earlier_[i] += keys[i] < last_[i];
    last_ = keys;
  }

  [[nodiscard]] size_t earlier() const { return std::max(earlier_[0], earlier_[1]); }

 private:
  static constexpr std::string_view digits = "0123456789";

  /// Also takes the character after it.
  static std::string_view take_number(std::string_view& text) {
    const std::string_view number = text.substr(0, text.find_first_not_of(digits));
    text.remove_prefix(std::min(number.size() + 1, text.size()));
    return number;
  }

  std::array<std::string, 2> last_;
  std::array<size_t, 2> earlier_ = {};
};

struct Tally {
  Values numbers;
  Values texts;
  size_t length = 0;
  size_t points = 0;  // cells that are numbers only with a decimal point
  size_t commas = 0;
  int64_t doubtful_line = 0;
  std::string doubtful_cell;
  DateOrder dates;
  bool only_markers = true;

  void add(std::string_view cell, int64_t line, const MissingCells& missing) {
    if (missing.has(cell)) return;
    const std::optional<double> point = parse_number(cell, '.');
    const std::optional<double> comma = cell.find_first_of(".,") == cell.npos ? point : parse_number(cell, ',');
    if (!point && !comma) return add_text(cell);
    const double value = point ? *point : *comma;
    if (missing.has(value)) return;
    numbers.add(std::hash<double>()(value), most_levels);
    points += !comma;
    commas += !point;
    if (point && comma && doubtful_line == 0 && cell.find(',') != cell.npos) {
      doubtful_line = line;
      doubtful_cell = cell;
    }
  }

  void add_text(std::string_view cell) {
    texts.add(TextHash()(cell), category_limit);
    length += cell.size();
    only_markers = only_markers && is_foreign_missing(cell);
    dates.add(cell);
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

  [[nodiscard]] Profile profile() const {
    const size_t count = numbers.count + texts.count;
    if (count == 0) return {};
    Profile profile{numbers.count > 0 && text_is_stray() ? Profile::Kind::Number : Profile::Kind::Text};

    if (points + commas > 0) profile.mark = commas > points ? ',' : '.';
    profile.distinct = numbers.hashes.size() + texts.hashes.size();
    profile.all_different = profile.distinct == count;
    profile.mean_length = static_cast<double>(length) / count;
    profile.newest_first = 10 * dates.earlier() > 8 * count;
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

Survey survey_table(const TableFile& file, Depth depth) {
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

  const std::optional<char> common = common_mark(survey.columns);
  for (size_t i = 0; i < tallies.size(); ++i) {
    Profile& profile = survey.columns[i];
    if (!profile.mark) profile.mark = common;
    // Where commas are decimal, spreadsheets separate cells by something else.
    if (profile.mark || tallies[i].doubtful_line == 0 || file.dialect.separator == ',') continue;
    profile.doubt = fmt::format(
        "{}: in {}, the comma may be a decimal comma or may separate thousands. Save the table "
        "with decimal points and no thousands separators",
        place(file, tallies[i].doubtful_line, i), shown(tallies[i].doubtful_cell));
  }
  return survey;
}

}  // namespace nnc::data
