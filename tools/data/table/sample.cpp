#include "tools/data/table/sample.h"

#include <algorithm>
#include <map>
#include <utility>

#include "tools/data/text/number.h"
#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

constexpr size_t most_records = 500;
constexpr size_t enough_cells = 50'000;
constexpr size_t enough_text = 4 << 20;  // the wrong separator makes few cells of even the widest rows
constexpr size_t fewest_records = 5;
// A separator that gives fewer rows than this the same length is only punctuation.
constexpr double least_consistency = 0.6;
constexpr double title_weight = 0.1;  // a title says little against a separator

struct Candidate {
  Sample sample;
  double consistency = 0;  // the share of rows with the usual width
  double numeric = 0;      // the share of those rows' cells that are numbers

  [[nodiscard]] bool splits() const { return sample.dialect.width > 1 && consistency >= least_consistency; }
  [[nodiscard]] double score() const { return splits() ? consistency * (1 + numeric) : 0; }
};

/// The separator that Excel's first line, such as `sep=;`, declares.
std::optional<char> declared_separator(std::string_view text) {
  if (text.starts_with('"')) text.remove_prefix(1);
  const bool declares = text.starts_with("sep=") && text.find_first_of("\"\r\n", 4) == 5;
  return declares ? std::optional(text[4]) : std::nullopt;
}

Sample first_records(std::string_view text, Dialect dialect) {
  Sample sample{dialect};
  std::vector<Record>& records = sample.records;
  RecordReader reader(text, dialect);
  if (Record line; declared_separator(text) && reader.next(line)) sample.comment_lines.push_back(line.start.line);
  size_t cells = 0;
  const auto is_enough = [&] {
    if (records.size() < fewest_records) return false;
    return records.size() >= most_records || cells >= enough_cells ||
           reader.position().offset - records[0].start.offset >= enough_text;
  };
  for (Record record; !is_enough() && reader.next(record);) {
    if (records.size() == 1 && is_comment(text, records[0]) && is_comment(text, record)) {
      sample.comment_lines.push_back(records[0].start.line);
      records.clear();
      cells = 0;
    }
    cells += record.cells.size();
    records.push_back(std::exchange(record, {}));
  }
  return sample;
}

/// Titles come first, so only the later rows vote.
size_t usual_width(const std::vector<Record>& records) {
  const size_t first_voter = records.size() / 2;
  std::map<size_t, size_t> votes;
  for (size_t i = first_voter; i < records.size(); ++i) ++votes[records[i].cells.size()];
  auto winner = std::max_element(records.begin(), records.end(), [&](const Record& a, const Record& b) {
    return votes[a.cells.size()] < votes[b.cells.size()];
  });
  return winner == records.end() ? 0 : winner->cells.size();
}

Candidate try_dialect(std::string_view text, Dialect dialect) {
  Sample sample = first_records(text, dialect);
  const size_t width = sample.dialect.width = usual_width(sample.records);
  double usual = 0;
  double numbers = 0;
  double counted = 0;
  for (const Record& record : sample.records) {
    const bool is_usual = record.cells.size() == width;
    const bool may_be_title = !is_usual && usual == 0 && !is_number(record.cells[0]);
    counted += may_be_title ? title_weight : 1;
    usual += is_usual;
    if (is_usual) numbers += std::count_if(record.cells.begin(), record.cells.end(), is_number);
  }
  return {std::move(sample), usual / std::max(counted, 1.0), numbers / std::max(usual * width, 1.0)};
}

/// Rows such as `Nord;500,25` split evenly at their decimal commas too.
bool explains_commas(const Candidate& other, const Candidate& commas) {
  if (commas.sample.dialect.separator != ',' || other.consistency < commas.consistency) return false;
  const auto is_explained = [](std::string_view cell) {
    return cell.find(',') == cell.npos || parse_number(split_unit(cell).number, ',');
  };
  return other.consistency > commas.consistency || std::ranges::all_of(other.sample.records.back().cells, is_explained);
}

/// Spaces also occur in names, dates and sentences, so they separate only what is clearly a table of numbers.
bool prefers_spaces(const Candidate& spaces, const Candidate& best) {
  if (!spaces.splits()) return false;
  if (!best.splits()) return spaces.consistency > 0.8 && (spaces.numeric > 0 || spaces.sample.records.size() > 20);
  if (best.numeric > 0 && best.consistency >= spaces.consistency) return false;
  return spaces.numeric > 0.5 && spaces.numeric >= best.numeric;
}

/// One heading above rows such as `12,5`, which would otherwise pass for a title above two columns.
bool is_one_column_of_decimals(const Sample& sample) {
  const std::vector<Record>& records = sample.records;
  if (sample.dialect.separator != ',' || sample.dialect.width != 2 || records.size() < 2) return false;
  return records[0].cells.size() == 1 && !records[1].after_blank &&
         std::all_of(records.begin() + 1, records.end(), [](const Record& record) {
           return record.cells.size() == 1 ||
                  (record.cells[0].find('.') == std::string_view::npos &&
                   is_number(std::string(record.cells[0]) + "," + std::string(record.cells[1])));
         });
}

}  // namespace

bool is_comment(std::string_view text, const Record& record) {
  const std::string_view line = text.substr(record.start.offset, 10);
  if (line[0] == '#' || line[0] == '%') return line.find_first_of(" \r\n#%", 1) == 1;
  if (line[0] != '@') return false;
  const std::string word = folded(line.substr(0, line.find_first_of(" \t\r\n")));
  return word == "@relation" || word == "@attribute" || word == "@inputs" || word == "@outputs" || word == "@data";
}

size_t known_names(const Record& record, const LayoutHints& hints) {
  return std::count_if(record.cells.begin(), record.cells.end(),
                       [&](std::string_view cell) { return hints.names.contains(folded(cell)); });
}

Sample take_sample(std::string_view text, const LayoutHints& hints) {
  if (hints.dialect) return try_dialect(text, *hints.dialect).sample;
  if (const std::optional<char> separator = declared_separator(text)) return try_dialect(text, {*separator}).sample;
  // With no separator that splits, there is one column, and an unquoted comma in it is a fault to report.
  Candidate best = try_dialect(text, {','});
  if (is_one_column_of_decimals(best.sample)) return try_dialect(text, {';'}).sample;
  for (char separator : {'|', ';', '\t'}) {
    Candidate candidate = try_dialect(text, {separator});
    if (candidate.splits() && (candidate.score() >= best.score() || explains_commas(candidate, best)))
      best = std::move(candidate);
  }
  const std::vector<Record>& records = best.sample.records;
  if (!records.empty() && records[0].cells.size() == 1 && best.sample.dialect.width == 1 &&
      known_names(records[0], hints) == 1) {
    return std::move(best.sample);
  }
  Candidate spaces = try_dialect(text, {' '});
  return std::move(prefers_spaces(spaces, best) ? spaces.sample : best.sample);
}

}  // namespace nnc::data
