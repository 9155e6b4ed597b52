#include "tools/data/table/missing.h"

#include "tools/data/text/number.h"
#include "tools/data/text/unicode.h"

namespace nnc::data {

MissingCells::MissingCells(const std::vector<std::string>& extra, const std::vector<std::string>& ordinary)
    : texts_(extra) {
  for (const char* usual : {"NA", "NaN", "nan", "NAN", "?"}) {
    if (std::ranges::count(ordinary, usual) == 0) texts_.emplace_back(usual);
  }
  for (const std::string& text : extra) {
    if (const std::optional<double> number = parse_number(text)) numbers_.push_back(*number);
  }
}

bool MissingCells::has(std::string_view cell) const {
  return cell.empty() || std::ranges::find(texts_, cell) != texts_.end();
}

bool is_foreign_missing(std::string_view cell) {
  if (cell.size() > 8) return false;
  const std::string word = folded(cell);
  return word == "n/a" || word == "na" || word == "null" || word == "-" || word == "." ||
         (word.starts_with('#') && word.find_first_of("/!?") != word.npos);
}

}  // namespace nnc::data
