#include "tools/data/text/date.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/data/text/number.h"

namespace nnc::data {
namespace {

constexpr size_t longest_date = 48;
constexpr int unknown_year = 1600;  // a leap year, before any that is read
constexpr std::string_view digits = "0123456789";
constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::array<std::string_view, 12> months = {"january",   "february", "march",    "april",
                                                     "may",       "june",     "july",     "august",
                                                     "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 14> fillers = {"monday",   "tuesday", "wednesday", "thursday", "friday",
                                                      "saturday", "sunday",  "st",        "nd",       "rd",
                                                      "th",       "of",      "at",        "t"};

std::string_view take(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

double value_of(std::string_view number) { return parse_number(number).value_or(0); }

/// Three letters of a name are enough.
std::optional<int> find_word(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return word.size() < 3 ? name == word : name.starts_with(word); });
  return found == names.end() ? std::nullopt : std::optional<int>(found - names.begin());
}

/// `23:59:59` or `235959`.
double take_clock(std::string_view& text) {
  double seconds = 0;
  for (const double unit : {3600, 60, 1}) {
    const size_t size = std::min({text.find_first_not_of(digits), text.size(), size_t{2}});
    seconds += unit * value_of(text.substr(0, size));
    text.remove_prefix(size);
    take(text, ":");
  }
  return seconds + value_of(take(text, ".0123456789"));
}

/// A time of day, less its offset or its zone's summer hour. The year may follow.
double take_time(std::string_view& text) {
  constexpr double noon = seconds_per_day / 2;
  double seconds = take_clock(text);
  take(text, " ");
  if (text.starts_with("am") || text.starts_with("pm"))
    seconds += (text[0] == 'p' ? noon : 0) - (seconds >= noon ? noon : 0);
  bool is_summer = false;
  for (std::string_view zone; !(zone = take(text, letters)).empty(); take(text, " "))
    is_summer = zone.ends_with("dt") || zone == "bst" || zone == "west" || zone == "cest" || zone == "eest";
  const std::string_view sign = take(text, "+-");
  if (sign.empty()) return is_summer ? seconds - 3600 : seconds;
  return seconds - (sign == "+" ? 1 : -1) * take_clock(text);
}

/// The pieces of a date, in the order written.
struct Pieces {
  std::vector<std::string_view> numbers;
  std::optional<int> month;  // from 0, if it is named
  char period = 0;           // q, m or w, as in 2020Q4
  std::optional<double> time;
};

bool starts_with_time(std::string_view text) {
  take(text, digits);
  take(text, " ");
  return text.starts_with(':') || text.starts_with("am") || text.starts_with("pm");
}

/// `text` is in lower case.
std::optional<Pieces> split(std::string_view text) {
  Pieces pieces;
  for (take(text, " -/.,"); !text.empty(); take(text, " -/.,")) {
    if (const std::string_view word = take(text, letters); !word.empty()) {
      if (const auto month = find_word(months, word); month && !pieces.month) {
        pieces.month = month;
      } else if (word == "q" || word == "m" || word == "w") {
        pieces.period = word[0];
      } else if (!find_word(fillers, word)) {
        return std::nullopt;
      }
    } else if (digits.find(text[0]) == std::string_view::npos) {
      return std::nullopt;
    } else if (starts_with_time(text) || pieces.numbers.size() == 3) {
      const bool is_address = !starts_with_time(text) && *(text.data() - 1) == '.';  // 10.10.10.1
      if (pieces.time || is_address) return std::nullopt;
      pieces.time = take_time(text);
    } else if (pieces.numbers.empty() && text.size() >= 6 && text.find_first_not_of(digits) >= 6) {
      for (const size_t size : {4, 2, 2}) {
        if (!text.empty()) pieces.numbers.push_back(text.substr(0, size));
        text.remove_prefix(std::min(size, text.size()));
        if (!text.empty() && pieces.numbers.back().find_first_not_of(digits) != std::string_view::npos) return {};
      }
    } else {
      pieces.numbers.push_back(take(text, digits));
    }
  }
  return pieces;
}

/// A letter for each number: its day, its year, or its month or other period.
std::string_view meaning_of(const Pieces& pieces, std::string_view order) {
  const std::vector<std::string_view>& numbers = pieces.numbers;
  const bool year_leads = numbers.front().size() == 4;
  const bool year_ends = numbers.back().size() == 4;
  const bool may_lead = year_leads || (order == "ymd" && !year_ends);
  if (pieces.month && numbers.size() == 1) return may_lead && !pieces.time ? "y" : "d";
  if (pieces.month) return may_lead ? "yd" : "dy";
  if (numbers.size() == 2) return year_leads ? "ym" : year_ends ? "my" : "";
  return pieces.period != 0 ? "" : may_lead ? "ymd" : order == "ymd" ? "" : order;
}

/// In lower case, and with one spelling for each mark.
std::string simplified(std::string_view text) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Spelling, 10> spellings = {{{"a.m.", "am"},
                                                   {"p.m.", "pm"},
                                                   {"年", " "},
                                                   {"月", " "},
                                                   {"日", " "},
                                                   {"년", " "},
                                                   {"월", " "},
                                                   {"일", " "},
                                                   {"\u202f", " "},
                                                   {"\u2013", "-"}}};
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  for (const auto& [written, usual] : spellings) {
    if (const size_t at = lower.find(written); at != std::string::npos) lower.replace(at, written.size(), usual);
  }
  return lower;
}

/// `fy2020`, or `2020-21` for the season that starts then.
std::optional<double> parse_year(std::string_view text) {
  if (text.starts_with("fy")) text.remove_prefix(2);
  take(text, " ");
  const std::string_view year = take(text, digits);
  take(text, " -/");
  if (year.size() != 4 || !std::to_string(static_cast<int>(value_of(year)) + 1).ends_with(text)) return std::nullopt;
  return value_of(year);
}

}  // namespace

std::optional<double> parse_date(std::string_view text, DateReading reading) {
  if (text.size() > longest_date) return std::nullopt;
  const std::string lower = simplified(text);
  const std::optional<Pieces> pieces = split(lower);
  if (!pieces || pieces->numbers.empty() || pieces->time > seconds_per_day * 2) return std::nullopt;
  const std::string_view meaning = meaning_of(*pieces, reading.order);
  if (meaning.size() != pieces->numbers.size()) return std::nullopt;

  int year = unknown_year;
  int month = pieces->month.value_or(0) + 1;
  int day = 1;
  for (size_t i = 0; i < meaning.size(); ++i) {
    const size_t size = pieces->numbers[i].size();
    if (meaning[i] == 'y' ? size != 2 && size != 4 : size > 2) return std::nullopt;
    int& part = meaning[i] == 'y' ? year : meaning[i] == 'm' ? month : day;
    part = static_cast<int>(value_of(pieces->numbers[i]));
    if (meaning[i] == 'y' && size == 2) year = reading.first_year + (year + 100 - reading.first_year % 100) % 100;
  }
  const int weeks = pieces->period == 'w' ? std::exchange(month, 1) - 1 : 0;
  if (pieces->period == 'q') month = 3 * month - 2;
  if (year < unknown_year || year > 2400 || month < 1 || month > 12 || weeks < 0 || weeks > 52) return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  const int64_t days = std::chrono::sys_days(date).time_since_epoch().count() + int64_t{7} * weeks;
  return static_cast<double>(days) * seconds_per_day + pieces->time.value_or(0);
}

bool lacks_year(double seconds) {
  const std::chrono::sys_days end = std::chrono::year(unknown_year + 1) / 1 / 2;
  return seconds < static_cast<double>(end.time_since_epoch().count()) * seconds_per_day;
}

bool may_be_date(std::string_view text) {
  return text.find_first_of(digits) != std::string_view::npos &&
         std::ranges::any_of(date_orders,
                             [&](std::string_view order) { return parse_date(text, {order}).has_value(); });
}

bool is_date(std::string_view text) {
  const bool is_version = text.size() < 8 && std::ranges::count(text, '.') == 2;
  const bool is_code = text.find_first_of(digits) + 2 >= text.size() && text.find_first_of(" -/.") == text.npos;
  return !is_version && !is_code && may_be_date(text);
}

std::optional<double> parse_date_part(std::string_view text) {
  const std::string lower = simplified(text);
  if (const std::optional<double> year = parse_year(lower)) return year;
  const std::optional<Pieces> pieces = split(lower);
  if (pieces && pieces->period != 0 && pieces->numbers.size() == 1) return value_of(pieces->numbers[0]);
  if (!pieces || !pieces->numbers.empty()) return std::nullopt;
  return pieces->month ? std::optional<double>(*pieces->month + 1) : pieces->time;
}

}  // namespace nnc::data
