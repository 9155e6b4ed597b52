#include "tools/data/table/layout.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "ir/diagnostic.h"
#include "tools/data/table/sample.h"
#include "tools/data/text/date.h"
#include "tools/data/text/number.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

constexpr size_t longest_preamble = 30;  // rows of export details that look like data
constexpr size_t longest_footer = 20;

/// What a row holds in the columns that are mostly numbers.
struct Content {
  size_t numbers = 0;
  size_t texts = 0;

  [[nodiscard]] bool is_data() const { return numbers > 0 && numbers >= texts; }
  [[nodiscard]] bool is_wordy() const { return texts > numbers; }
};

/// R writes no name above its row names, and NumPy starts its header with `#`.
std::vector<std::string_view> header_cells(const TableFile& file, const Record& record, bool last_column_is_empty) {
  std::vector<std::string_view> cells = record.cells;
  if (cells[0] == "#" && file.dialect.separator == ' ' && cells.size() > 1) cells.erase(cells.begin());
  if (cells[0].starts_with("# ")) cells[0].remove_prefix(2);
  if (cells.size() + 1 == file.dialect.width && cells.size() > 1 && !cells.back().empty()) {
    cells.insert(last_column_is_empty ? cells.end() : cells.begin(), "");
  }
  while (cells.size() > file.dialect.width && cells.back().empty()) cells.pop_back();
  return cells;
}

Content content_of(const TableFile& file, std::span<const std::string_view> cells) {
  Content content;
  for (size_t i = 0; i < std::min(cells.size(), file.numeric.size()); ++i) {
    if (file.numeric[i] && !file.missing.has(cells[i])) ++(is_number(cells[i]) ? content.numbers : content.texts);
  }
  return content;
}

bool has_numbers(const TableFile& file) { return std::count(file.numeric.begin(), file.numeric.end(), true) > 0; }

/// Separators may trail, in all rows or only in some.
bool fits(const TableFile& file, const Record& record) {
  const size_t size = record.cells.size();
  return !record.unclosed && size >= file.columns.size() &&
         (size == file.columns.size() || record.extent() <= file.columns.size());
}

/// Reads the top of a table: titles, a header, a row of units.
class HeaderFinder {
 public:
  HeaderFinder(TableFile& file, const std::vector<Record>& records, const LayoutHints& hints)
      : file_(file), records_(records), hints_(hints), width_(file.dialect.width) {}

  void run() {
    describe_columns();
    const size_t top = end_of_export_details();
    const size_t data = first_row_with_numbers(top);
    std::optional<size_t> header = hints_.header != false ? best_heading(top, data) : std::nullopt;
    if (header && !hints_.header && resembles_data(*header)) ask(*header);
    size_t first = top;
    if (!header) {
      while (first < data && !is_row(records_[first])) ++first;
      if (first < records_.size() && first_row_is_header(first)) header = first;
    }
    if (header) first = *header + 1;
    if (header && first < data && first < records_.size() && is_units(records_[first])) ++first;
    if (!header && first == records_.size()) fail("{} has no rows of data", file_.name);

    name_columns(header);
    // Blank rows count from the header on, but not below a title.
    if (header || first > 0 || !file_.skipped_lines.empty())
      file_.first_row = header ? records_[first - 1].end : records_[first].start;
    for (size_t i = 0; i < first; ++i) {
      if (i != header) file_.skipped_lines.push_back(records_[i].start.line);
    }
  }

 private:
  [[nodiscard]] std::vector<std::string_view> as_header(size_t index) const {
    return header_cells(file_, records_[index], last_column_is_empty_);
  }

  void describe_columns() {
    std::vector<int> balance(width_);  // numbers less texts
    for (const Record& record : std::span(records_).subspan(records_.size() / 2)) {
      if (record.cells.size() != width_) continue;
      last_column_is_empty_ = last_column_is_empty_ && record.cells.back().empty();
      for (size_t i = 0; i < width_; ++i) {
        if (!file_.missing.has(record.cells[i])) balance[i] += is_number(record.cells[i]) ? 2 : -1;
      }
    }
    for (int count : balance) file_.numeric.push_back(count > 0);
    file_.columns.resize(width_ > 1 && last_column_is_empty_ && is_always_empty(width_ - 1) ? width_ - 1 : width_);
  }

  [[nodiscard]] bool is_always_empty(size_t column) const {
    return std::none_of(records_.begin(), records_.end(), [&](const Record& r) { return r.extent() == column + 1; });
  }

  /// Not a title, which a spreadsheet pads with separators.
  [[nodiscard]] bool is_row(const Record& record) const {
    return record.extent() > 1 ? fits(file_, record) || content_of(file_, record.cells).is_data()
                               : file_.columns.size() == 1 || is_number(record.cells[0]);
  }

  [[nodiscard]] bool is_heading(size_t index) const {
    const auto cells = as_header(index);
    const size_t filled = cells.size() - std::count(cells.begin(), cells.end(), "");
    return cells.size() == width_ && 2 * filled >= file_.columns.size() && content_of(file_, cells).is_wordy() &&
           !records_[index].unclosed;
  }

  [[nodiscard]] bool is_units(const Record& record) const {
    const Content content = content_of(file_, record.cells);
    return content.numbers == 0 && content.texts >= 2;
  }

  /// Lines such as `Rows,344` pass for data. A blank line and then a header give them away.
  [[nodiscard]] size_t end_of_export_details() const {
    size_t data_rows = 0;
    for (size_t i = 0; i < std::min(longest_preamble, records_.size() / 2); ++i) {
      if (i > 0 && records_[i].after_blank && is_heading(i) && 2 * data_rows <= i) return i;
      data_rows += fits(file_, records_[i]) && content_of(file_, records_[i].cells).is_data();
    }
    return 0;
  }

  [[nodiscard]] size_t first_row_with_numbers(size_t top) const {
    return std::find_if(records_.begin() + top, records_.end(),
                        [&](const Record& record) {
                          // A short row with a label, such as `Year,2024`, may be a detail of the export.
                          return content_of(file_, record.cells).is_data() &&
                                 (record.cells.size() >= width_ || is_number(record.cells[0]) || fits(file_, record));
                        }) -
           records_.begin();
  }

  /// Group names above the header are sparse or repeat, and units below it come second.
  [[nodiscard]] std::optional<size_t> best_heading(size_t top, size_t data) const {
    std::optional<size_t> best;
    std::pair<size_t, size_t> best_rank;
    for (size_t i = top; i < data; ++i) {
      if (!is_heading(i)) continue;
      std::set<std::string_view> distinct(records_[i].cells.begin(), records_[i].cells.end());
      distinct.erase("");
      const std::pair rank(known_names(records_[i], hints_), distinct.size());
      // In a single column, a title is as good as a header, and the nearer one is the header.
      if (!best || rank > best_rank || (rank == best_rank && records_[i].after_blank))
        std::tie(best, best_rank) = std::pair(i, rank);
    }
    return best;
  }

  /// Column numbers from 0, or years.
  [[nodiscard]] bool counts_up(size_t index) const {
    std::vector<double> numbers;
    for (std::string_view cell : records_[index].cells) {
      if (!is_number(cell)) continue;
      if (cell.find_first_not_of("0123456789") != std::string_view::npos) return false;
      numbers.push_back(*parse_number(cell));
    }
    auto is_gap = [](double a, double b) { return b != a + 1; };
    if (numbers.size() < 2 || std::adjacent_find(numbers.begin(), numbers.end(), is_gap) != numbers.end()) return false;
    if (numbers.size() > 2)
      return numbers[0] == 0 || (numbers[0] >= 1800 && numbers.back() <= 2100 && !is_number(records_[index].cells[0]));
    // `0,1` is also a likely row of data, unless the rows below have fractions in every column.
    return numbers[0] == 0 && index + 1 < records_.size() &&
           std::all_of(records_[index + 1].cells.begin(), records_[index + 1].cells.end(),
                       [](std::string_view cell) { return cell.find_first_of(".,") != std::string_view::npos; });
  }

  /// In columns of categories, a header's names do not occur again, and data does.
  [[nodiscard]] std::optional<bool> stands_apart(size_t index) const {
    std::optional<bool> apart;
    const bool may_repeat = has_numbers(file_);  // as a header does in files that were joined
    for (size_t column = 0; column < std::min(width_, records_[index].cells.size()); ++column) {
      if (file_.numeric[column] || records_[index].cells[column].empty()) continue;
      std::set<std::string_view> below;
      for (const Record& record : std::span(records_).subspan(index + 1)) {
        if (column < record.cells.size() && !(may_repeat && record.cells == records_[index].cells))
          below.insert(record.cells[column]);
      }
      if (below.contains(records_[index].cells[column])) return false;
      if (2 * below.size() < records_.size() - index) apart = true;
    }
    return apart;
  }

  /// One word above numbers may also be stray text in the first row of data. The row's other cells then show it.
  [[nodiscard]] bool resembles_data(size_t index) const {
    const Record& record = records_[index];
    if (record.cells.size() != width_ || content_of(file_, record.cells).texts > 1 || known_names(record, hints_) > 0)
      return false;
    for (size_t column = 0; column < width_; ++column) {
      const std::string_view cell = record.cells[column];
      if (cell.empty()) continue;
      const bool is_sentence =
          std::count(cell.begin(), cell.end(), ' ') > 2 && (cell.ends_with('.') || cell.ends_with('!'));
      if (file_.numeric[column] ? is_foreign_missing(cell) : is_date(cell) || is_sentence) return true;
    }
    return stands_apart(index) == false;
  }

  [[noreturn]] void ask(size_t index) const {
    const std::vector<std::string> cells(records_[index].cells.begin(), records_[index].cells.end());
    fail("{}, line {}, may be a header or a row of data: {}. Say which with --header or --no-header", file_.name,
         records_[index].start.line, listed(shown(cells)));
  }

  /// For a first row that is not plainly words above numbers.
  [[nodiscard]] bool first_row_is_header(size_t index) const {
    if (hints_.header) return *hints_.header;
    const Record& record = records_[index];
    const Content content = content_of(file_, record.cells);
    if (counts_up(index)) return true;
    if (content.numbers > 0 && content.texts == 0) return false;
    if (known_names(record, hints_) > 0) return true;
    if (content.texts == 0 && has_numbers(file_)) return false;
    if (content.numbers == 0) {
      if (const std::optional<bool> apart = stands_apart(index)) return *apart;
    }
    if (hints_.usual_header == false || (hints_.usual_header && content.numbers == 0 && width_ == 1)) return false;
    ask(index);
  }

  void name_columns(std::optional<size_t> header) {
    file_.has_header = header.has_value();
    const auto cells = header ? as_header(*header) : std::vector<std::string_view>(width_);
    if (cells.size() != width_) {
      fail("{}, line {}: the header has {}, but the rows have {}", file_.name, records_[*header].start.line,
           counted(cells.size(), "cell"), width_);
    }
    if (!cells.back().empty()) file_.columns.resize(width_);
    if (header) file_.header.assign(records_[*header].cells.begin(), records_[*header].cells.end());
    std::map<std::string, int> uses;
    for (size_t i = 0; i < file_.columns.size(); ++i) {
      file_.named.push_back(!cells[i].empty() && !cells[i].starts_with("Unnamed: "));
      const std::string name = cells[i].empty() ? fmt::format("column {}", i + 1) : composed(cells[i]);
      std::string& distinct = file_.columns[i] = name;
      while (uses.contains(distinct)) distinct = fmt::format("{}.{}", name, ++uses[name]);
      uses[distinct] = 0;
    }
  }

  TableFile& file_;
  const std::vector<Record>& records_;
  const LayoutHints& hints_;
  size_t width_;
  bool last_column_is_empty_ = true;
};

bool starts_with_total(const Record& record) {
  const std::string_view cell = record.cells[0];
  if (cell.size() < 3 || cell.size() > 12 || std::string_view("TtSsGg").find(cell[0]) == std::string_view::npos)
    return false;
  const std::string word = folded(cell.substr(0, cell.find(':')));
  return word == "total" || word == "totals" || word == "sum" || word == "grandtotal";
}

bool is_phrase(std::string_view cell) { return cell.find(':') != cell.npos || std::ranges::count(cell, ' ') > 1; }

bool is_note(const TableFile& file, const Record& record, bool set_apart) {
  if (fits(file, record) && !set_apart) return false;
  if (std::any_of(record.cells.begin(), record.cells.end(), is_number)) return false;
  return !fits(file, record) || (record.extent() == 1 && file.columns.size() > 1) ||
         content_of(file, record.cells).is_wordy();
}

/// As in files that were joined. A header such as 0,1,2 could also be data.
bool repeats_header(const TableFile& file, const Record& record) {
  return file.header.size() > 1 &&
         std::equal(file.header.begin(), file.header.end(), record.cells.begin(), record.cells.end()) &&
         !content_of(file, record.cells).is_data();
}

/// The lines from `first` on, if they are all notes. Otherwise none.
std::vector<int64_t> footer_from(const TableFile& file, const Record& first, Position next) {
  std::vector<int64_t> lines = {first.start.line};
  RecordReader reader(file.text.view, file.dialect, next);
  for (Record record; reader.next(record); lines.push_back(record.start.line)) {
    if (!is_note(file, record, true) || lines.size() == longest_footer) return {};
  }
  return lines;
}

}  // namespace

TableFile open_table(const Bytes& text, const std::string& name, const LayoutHints& hints) {
  const Sample sample = take_sample(text.view, hints);
  if (sample.records.empty()) fail("{} has no rows of data", name);
  if (sample.dialect.width > column_limit) fail("{} has more columns than the limit of {}", name, column_limit);
  TableFile file{text, name, hints.missing, sample.dialect};
  file.skipped_lines = sample.comment_lines;
  HeaderFinder(file, sample.records, hints).run();
  return file;
}

std::vector<int64_t> for_each_row(const TableFile& file, const std::function<bool(const Record&)>& visit) {
  constexpr size_t release_interval = 4 << 20;

  RecordReader reader(file.text.view, file.dialect, file.first_row);
  size_t released = 0;
  bool total_is_data = !has_numbers(file);  // as it is once it occurs among the rows
  std::vector<int64_t> skipped;
  bool is_first = true;
  std::vector<Position> blank_rows;  // held back, since those above a footer only set it apart
  Record blank;
  blank.cells.resize(file.columns.size());
  const auto visit_blank_rows = [&] {
    return std::ranges::all_of(std::exchange(blank_rows, {}), [&](Position start) {
      blank.start = start;
      return visit(blank);
    });
  };
  for (Record record; reader.next(record, RecordReader::BlankRows::Keep);) {
    if (record.extent() == 0) {
      blank_rows.push_back(record.start);
      continue;
    }
    if (repeats_header(file, record) || (!fits(file, record) && is_comment(file.text.view, record))) {
      skipped.push_back(record.start.line);
      continue;
    }
    const bool is_total = !total_is_data && starts_with_total(record);
    const bool set_apart =
        record.after_blank || (!blank_rows.empty() && has_numbers(file) && is_phrase(record.cells[0]));
    if (!std::exchange(is_first, false) && (is_total || is_note(file, record, set_apart))) {
      const std::vector<int64_t> footer = footer_from(file, record, reader.position());
      skipped.insert(skipped.end(), footer.begin(), footer.end());
      if (!footer.empty()) return skipped;
    }
    total_is_data = total_is_data || is_total;
    if (record.unclosed) fail("{}, line {}, has a quote that is not closed", file.name, record.start.line);
    if (!fits(file, record)) {
      fail("{}, line {}, has {}, but the table has {}; it starts with {}", file.name, record.start.line,
           counted(record.cells.size(), "cell"), counted(file.columns.size(), "column"), shown(record.cells[0]));
    }
    if (!visit_blank_rows() || !visit(record)) return skipped;
    if (record.start.offset > released + release_interval) {
      file.text.release(released, record.start.offset);
      released = record.start.offset;
    }
  }
  visit_blank_rows();
  return skipped;
}

std::string place(const TableFile& file, int64_t line, size_t column) {
  return fmt::format("{}, line {}, column {}{}", file.name, line, column + 1,
                     file.named[column] ? " (" + shown(file.columns[column]) + ")" : "");
}

}  // namespace nnc::data
