#include "tools/data/text/number.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>

#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

using Texts = std::initializer_list<std::string_view>;

const Texts currencies = {"$", "€", "£", "¥", "₹"};
// Only these may stand before a number, since `Zone 2` is no quantity.
const Texts currency_names = {"USD", "EUR", "GBP", "JPY", "CNY", "RMB", "INR", "CHF", "CAD", "AUD", "NZD",
                              "BRL", "MXN", "SEK", "NOK", "DKK", "PLN", "CZK", "RUB", "TRY", "KRW", "HKD",
                              "SGD", "IDR", "ZAR", "AED", "Rs.", "Rs",  "Rp",  "RM",  "kr.", "kr"};
const Texts spaces = {" ", "\u00a0", "\u202f"};

std::optional<double> parse_plain(std::string_view text, char mark) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, mark));
  // Some versions call it an error when a number rounds to zero or infinity.
  if (result.ec == std::errc::invalid_argument || result.ptr != end || std::isnan(value)) return std::nullopt;
  if (text.back() == ',') return std::nullopt;
  return value;
}

bool skip_prefix(std::string_view& text, Texts prefixes) {
  auto found = std::find_if(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

bool skip_suffix(std::string_view& text, Texts suffixes) {
  auto found = std::find_if(suffixes.begin(), suffixes.end(), [&](auto suffix) { return text.ends_with(suffix); });
  if (found != suffixes.end()) text.remove_suffix(found->size());
  return found != suffixes.end();
}

size_t leading_digits(std::string_view text) { return std::min(text.find_first_not_of("0123456789"), text.size()); }

/// Removes thousands separators, but only from where they belong.
std::string ungrouped(std::string_view text, char mark) {
  const size_t first = leading_digits(text);
  if (first == 0 || first > 3 || text[0] == '0') return std::string(text);
  std::string digits(text.substr(0, first));
  text.remove_prefix(first);
  for (std::string_view rest = text;
       (skip_prefix(rest, {mark == '.' ? "," : ".", "'"}) || skip_prefix(rest, spaces)) && leading_digits(rest) == 3;
       text = rest) {
    digits += rest.substr(0, 3);
    rest.remove_prefix(3);
  }
  return digits += text;
}

std::optional<double> parse_formatted(std::string_view text, char mark) {
  const Texts minus = {"-", "\u2212"};
  // Accountants write (5) for a loss, and $- for nothing.
  const bool bracketed = text.starts_with('(') && text.ends_with(')');
  if (bracketed) text = text.substr(1, text.size() - 2);
  if (text == "$-") return 0;
  bool negative = bracketed || skip_prefix(text, minus);
  if (!negative) skip_prefix(text, {"+"});
  if (skip_prefix(text, currencies)) {
    skip_prefix(text, spaces);
    negative = negative || skip_prefix(text, minus);
  }
  if (leading_digits(text) == 0 && !text.starts_with(mark)) return std::nullopt;
  const bool percent = skip_suffix(text, {"%"});
  if (percent || skip_suffix(text, currencies)) skip_suffix(text, spaces);
  const std::optional<double> value = parse_plain(ungrouped(text, mark) + (percent ? "e-2" : ""), mark);
  return value && negative ? -*value : value;
}

/// `USD 100` or `R$ 100`.
std::optional<Quantity> split_currency(std::string_view text) {
  std::string_view rest = text;
  if (!skip_prefix(rest, currency_names)) {
    const size_t country = rest.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (country == 0 || country > 2) return std::nullopt;
    rest.remove_prefix(country);
    if (!skip_prefix(rest, currencies)) return std::nullopt;
  }
  const std::string_view unit = text.substr(0, text.size() - rest.size());
  skip_prefix(rest, spaces);
  return is_number(rest) ? std::optional(Quantity{rest, unit}) : std::nullopt;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char mark) {
  if (text.empty()) return std::nullopt;
  const std::optional<double> plain = parse_plain(text, mark);
  return plain ? plain : parse_formatted(text, mark);
}

bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

std::optional<bool> truth_of(std::string_view text) {
  const std::string word = folded(text);
  if (word == "true" || word == "yes" || word == "t" || word == "y" || word == "1") return true;
  if (word == "false" || word == "no" || word == "f" || word == "n" || word == "0") return false;
  return std::nullopt;
}

Quantity split_unit(std::string_view text) {
  if (const std::optional<Quantity> money = split_currency(text)) return *money;
  constexpr size_t longest_unit = 16;
  const size_t end = text.find_first_not_of("+-0123456789., ");
  if (end == std::string_view::npos) return {text};
  Quantity quantity{text.substr(0, end), text.substr(end)};
  skip_suffix(quantity.number, spaces);
  skip_prefix(quantity.unit, spaces);
  if (quantity.unit.size() > 3) skip_suffix(quantity.unit, {"s"});
  const bool is_unit = quantity.unit.size() <= longest_unit && quantity.unit.find_first_of(":_") != 0;
  return is_unit && is_number(quantity.number) && !is_number(text) ? quantity : Quantity{text};
}

}  // namespace nnc::data
