// Splits a table's text into rows of cells.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace nnc::data {

constexpr size_t column_limit = 100'000;

struct Dialect {
  char separator = ',';  // a space stands for any run of blanks, and a line end for none
  bool quoting = true;
  size_t width = 0;  // the cells of a row, once known
};

struct Position {
  size_t offset = 0;
  int64_t line = 1;
};

/// A row of a table. Its cells, which have no blanks round them, stop just past the column limit.
struct Record {
  std::vector<std::string_view> cells;
  Position start;
  Position end;
  bool after_blank = false;
  bool unclosed = false;      // it has a quote that never closes, and was split as if it had none
  std::vector<char> storage;  // of cells that were quoted

  Record() = default;
  Record(Record&&) = default;
  Record& operator=(Record&&) = default;

  /// The number of cells up to the last that is not empty.
  [[nodiscard]] size_t extent() const;
};

class RecordReader {
 public:
  RecordReader(std::string_view text, Dialect dialect, Position start = {});
  ~RecordReader();

  /// A line of nothing but separators and quotes is a blank row. An empty line is never a row.
  enum class BlankRows : bool { Skip, Keep };

  /// False at the end of the text.
  bool next(Record& record, BlankRows blank_rows = BlankRows::Skip);
  [[nodiscard]] Position position() const { return position_; }

 private:
  class QuoteParser;

  /// With its line end.
  std::string_view next_line();
  void split(std::string_view line, Record& record);
  bool continue_quoted(std::string_view first_line, Record& record);

  std::string_view text_;
  Dialect dialect_;
  Position position_;
  std::unique_ptr<QuoteParser> quotes_;
};

}  // namespace nnc::data
