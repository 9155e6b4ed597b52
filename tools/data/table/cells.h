// A table's cells in memory, each as one number, read in a single pass.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/data/table/layout.h"

namespace nnc::data {

/// How to read one column.
struct ColumnPlan {
  enum class Mode : uint8_t { Skip, Empty, Number, Text };

  Mode mode = Mode::Skip;
  char mark = '.';
  bool exact = false;           // a cell takes 64 bits
  bool keeps_all_text = false;  // however many distinct values there are
  bool unmarked = false;        // no number so far has a point or a comma, so the mark is a guess
  bool takes_truths = false;    // yes and no, as 1 and 0
  std::string unit;

  [[nodiscard]] bool has_cells() const { return mode == Mode::Number || mode == Mode::Text; }
};

/// The distinct values of a column of text.
struct Dictionary {
  std::vector<std::string> values;
  bool overflowed = false;  // there were far too many for a category, so its cells mean nothing
};

/// A cell is its number, its index in the column's dictionary, or NaN if it is missing.
/// Rows lie in tiles of a column after another, so that memory can be given back as they are converted.
class Cells {
 public:
  /// Unless `certain`, the plans are a guess from the first rows, and nothing is returned if a cell contradicts them.
  static std::optional<Cells> read(const TableFile& file, const std::vector<ColumnPlan>& plans, bool certain);

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t line(int64_t row) const;
  [[nodiscard]] const Dictionary& dictionary(size_t column) const { return dictionaries_[column]; }
  [[nodiscard]] const std::vector<int64_t>& skipped_lines() const { return skipped_lines_; }

  /// Those with nothing in any cell, in order. None once rows have been chosen.
  [[nodiscard]] const std::vector<int32_t>& blank_rows() const { return blank_rows_; }

  /// Keeps only these rows, in this order. It may be called once.
  void choose(std::vector<int32_t> rows);

  [[nodiscard]] double at(int64_t row, size_t column) const {
    const Slot slot = slots_[column];
    const char* first = tiles_[row >> tile_bits_].data.get() + slot.offset;
    const int64_t index = row & (tile_rows() - 1);
    return slot.wide ? reinterpret_cast<const double*>(first)[index] : reinterpret_cast<const float*>(first)[index];
  }

  [[nodiscard]] int64_t tile_rows() const { return int64_t{1} << tile_bits_; }
  void release_tile(int64_t row) { tiles_[row >> tile_bits_] = {}; }

 private:
  class Reader;

  struct Slot {
    size_t offset = 0;  // within a tile
    bool wide = false;
    bool empty = false;
  };

  void set(int64_t row, size_t column, double value);

  std::vector<Slot> slots_;
  int tile_bits_ = 0;
  std::vector<Buffer> tiles_;
  int64_t rows_ = 0;
  std::vector<Dictionary> dictionaries_;
  std::vector<std::pair<int64_t, int64_t>> line_jumps_;  // row and line, wherever a row is not on the next line
  std::vector<int64_t> skipped_lines_;
  std::vector<int32_t> blank_rows_;
  std::vector<int32_t> chosen_;  // the file's row for each of ours, unless they are the same
};

}  // namespace nnc::data
