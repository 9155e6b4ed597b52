#include "tools/data/table/records.h"

#include <csv.h>

#include <algorithm>
#include <string>

namespace nnc::data {
namespace {

constexpr size_t npos = std::string_view::npos;
// A quote that is still open after this much text is a mistake.
constexpr size_t longest_quoted_row = 16 << 20;

/// Fixed-width exports pad with NUL, and web pages with no-break spaces.
[[gnu::noinline]] std::string_view without_padding(std::string_view cell) {
  auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\0' || c == '\x1a'; };
  constexpr std::string_view no_break = "\u00a0";
  while (!cell.empty() && (is_blank(cell.front()) || cell.starts_with(no_break))) {
    cell.remove_prefix(is_blank(cell.front()) ? 1 : no_break.size());
  }
  while (!cell.empty() && (is_blank(cell.back()) || cell.ends_with(no_break))) {
    cell.remove_suffix(is_blank(cell.back()) ? 1 : no_break.size());
  }
  return cell;
}

/// Small enough to inline, since nearly every cell has nothing to trim.
std::string_view trimmed(std::string_view cell) {
  auto is_plain = [](signed char c) { return c > ' '; };
  return cell.empty() || (is_plain(cell.front()) && is_plain(cell.back())) ? cell : without_padding(cell);
}

std::string_view without_line_end(std::string_view line) { return line.substr(0, line.find_last_not_of("\r\n") + 1); }

void split_at_blanks(std::string_view line, std::vector<std::string_view>& cells) {
  while (!line.empty() && cells.size() <= column_limit) {
    const size_t end =
        std::find_if(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; }) - line.begin();
    if (end > 0) cells.push_back(trimmed({line.data(), end}));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
}

void split_at(char separator, std::string_view line, std::vector<std::string_view>& cells) {
  const char* const end = line.data() + line.size();
  for (const char* begin = line.data(); cells.size() <= column_limit;) {
    const char* const next = std::find(begin, end, separator);
    cells.push_back(trimmed({begin, next}));
    if (next == end) break;
    begin = next + 1;
  }
}

}  // namespace

/// libcsv, fed a line at a time so that lines can be counted.
class RecordReader::QuoteParser {
 public:
  enum class State : uint8_t { Complete, Open, Malformed };

  explicit QuoteParser(char separator) : separator_(separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 1 << 16);
  }
  ~QuoteParser() { csv_free(&parser_); }

  /// Unless `strict`, a quote inside a cell is text.
  void start(bool strict) {
    csv_fini(&parser_, nullptr, nullptr, nullptr);
    csv_set_opts(&parser_, CSV_EMPTY_IS_NULL | (strict ? CSV_STRICT : 0));
    text_.clear();
    ends_.clear();
    complete_ = false;
  }

  State feed(std::string_view line) {
    std::string spaced;
    if (separator_ == ' ') {
      spaced = line;
      std::replace(spaced.begin(), spaced.end(), '\t', ' ');
      line = spaced;
    }
    if (!parse(line) || (without_line_end(line).size() == line.size() && !parse("\n"))) return State::Malformed;
    return complete_ ? State::Complete : State::Open;
  }

  void finish(Record& record) {
    record.storage.swap(text_);
    record.cells.clear();
    size_t begin = 0;
    for (size_t end : ends_) {
      record.cells.push_back(trimmed({record.storage.data() + begin, end - begin}));
      begin = end;
    }
  }

 private:
  bool parse(std::string_view text) {
    auto on_cell = [](void* cell, size_t size, void* self) {
      static_cast<QuoteParser*>(self)->add(static_cast<const char*>(cell), size);
    };
    auto on_row = [](int, void* self) { static_cast<QuoteParser*>(self)->complete_ = true; };
    return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) == text.size();
  }

  void add(const char* cell, size_t size) {
    if ((!cell && separator_ == ' ') || ends_.size() > column_limit) return;
    if (cell) text_.insert(text_.end(), cell, cell + size);
    ends_.push_back(text_.size());
  }

  csv_parser parser_ = {};
  char separator_;
  std::vector<char> text_;
  std::vector<size_t> ends_;
  bool complete_ = false;
};

size_t Record::extent() const {
  return cells.rend() - std::find_if(cells.rbegin(), cells.rend(), [](std::string_view cell) { return !cell.empty(); });
}

RecordReader::RecordReader(std::string_view text, Dialect dialect, Position start)
    : text_(text), dialect_(dialect), position_(start), quotes_(std::make_unique<QuoteParser>(dialect.separator)) {}

RecordReader::~RecordReader() = default;

bool RecordReader::next(Record& record, BlankRows blank_rows) {
  record.after_blank = false;
  while (position_.offset < text_.size()) {
    record.start = position_;
    const std::string_view line = next_line();
    split(line, record);
    record.end = position_;
    if (record.extent() > 0) return true;
    if (blank_rows == BlankRows::Keep && (record.cells.size() > 1 || line.find('"') != npos)) return true;
    record.after_blank = true;
  }
  return false;
}

std::string_view RecordReader::next_line() {
  const size_t begin = position_.offset;
  size_t end = begin;
  // In short stretches, so that a file with only one kind of line end is not searched to its end for the other.
  for (bool found = false; !found && end < text_.size();) {
    const std::string_view stretch = text_.substr(end, 256);
    const std::string_view before_feed = stretch.substr(0, stretch.find('\n'));
    const size_t size = std::min(before_feed.find('\r'), before_feed.size());
    found = size < stretch.size();
    end += size;
  }
  end += text_.substr(end).starts_with("\r\n") ? 2 : 1;
  position_ = {std::min(end, text_.size()), position_.line + 1};
  return text_.substr(begin, end - begin);
}

void RecordReader::split(std::string_view line, Record& record) {
  using enum QuoteParser::State;
  record.unclosed = false;
  if (dialect_.quoting && line.find('"') != npos) {
    if (continue_quoted(line, record)) return;
    quotes_->start(/*strict=*/false);
    if (quotes_->feed(line) == Complete) return quotes_->finish(record);
    record.unclosed = dialect_.separator != '\t';  // most programs that write tabs never quote
  }
  record.cells.clear();
  if (dialect_.separator == ' ') return split_at_blanks(without_line_end(line), record.cells);
  split_at(dialect_.separator, without_line_end(line), record.cells);
}

/// Reads a well-formed row, which may take several lines. Otherwise it takes no further line.
bool RecordReader::continue_quoted(std::string_view first_line, Record& record) {
  using enum QuoteParser::State;
  const Position second_line = position_;
  auto is_whole_row = [&](std::string_view line) {
    return dialect_.separator == '\t' && std::count(line.begin(), line.end(), '\t') + 1 == dialect_.width;
  };
  quotes_->start(/*strict=*/true);
  QuoteParser::State state = quotes_->feed(first_line);
  // Two stray quotes would otherwise swallow the rows between them.
  bool stray = state == Open && is_whole_row(first_line);
  while (state == Open && position_.offset < std::min(text_.size(), second_line.offset + longest_quoted_row)) {
    const std::string_view line = next_line();
    stray = stray && is_whole_row(line);
    state = quotes_->feed(line);
  }
  if (state == Complete && !stray) {
    quotes_->finish(record);
    return true;
  }
  position_ = second_line;
  return false;
}

}  // namespace nnc::data
