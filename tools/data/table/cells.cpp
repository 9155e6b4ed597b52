#include "tools/data/table/cells.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/diagnostic.h"
#include "tools/data/text/number.h"
#include "tools/data/text/text_map.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

using Mode = ColumnPlan::Mode;

constexpr size_t tile_bytes = 1 << 20;  // about a core's cache
constexpr size_t cache_line = 64;
// Far above the limit for a category, because that counts only the training rows.
constexpr size_t most_category_values = 10'000;
constexpr size_t most_float_indices = 1 << std::numeric_limits<float>::digits;

size_t cell_size(const ColumnPlan& plan) { return !plan.has_cells() ? 0 : plan.exact ? sizeof(double) : sizeof(float); }

}  // namespace

class Cells::Reader {
 public:
  Reader(const TableFile& file, const std::vector<ColumnPlan>& plans, bool certain)
      : file_(file), plans_(plans), certain_(certain), indices_(plans.size()) {
    size_t row_size = 1;
    for (const ColumnPlan& plan : plans) row_size += cell_size(plan);
    cells_.tile_bits_ = std::max<int>(std::bit_width(tile_bytes / row_size) - 1, 1);
    // Without padding, the cells of one row would all compete for the same set of the cache.
    const size_t padding = cells_.tile_rows() * sizeof(float) >= 8 * cache_line ? cache_line : 0;
    for (const ColumnPlan& plan : plans) {
      cells_.slots_.push_back({tile_size_, plan.exact, !plan.has_cells()});
      if (cell_size(plan) > 0) tile_size_ += cell_size(plan) * cells_.tile_rows() + padding;
    }
    cells_.dictionaries_.resize(plans.size());
  }

  std::optional<Cells> run() {
    cells_.skipped_lines_ = for_each_row(file_, [&](const Record& record) { return add_row(record); });
    if (contradicted_) return std::nullopt;
    for (size_t column = 0; column < plans_.size(); ++column) {
      std::vector<std::string>& values = cells_.dictionaries_[column].values;
      values.resize(indices_[column].size());
      while (!indices_[column].empty()) {
        auto entry = indices_[column].extract(indices_[column].begin());
        values[entry.mapped()] = std::move(entry.key());
      }
    }
    return std::move(cells_);
  }

 private:
  bool add_row(const Record& record) {
    if ((cells_.rows_ & (cells_.tile_rows() - 1)) == 0) add_tile(record.start.offset);
    if (record.start.line != next_line_) cells_.line_jumps_.emplace_back(cells_.rows_, record.start.line);
    next_line_ = record.start.line + 1;
    if (record.extent() == 0) cells_.blank_rows_.push_back(static_cast<int32_t>(cells_.rows_));
    for (size_t column = 0; column < plans_.size(); ++column) {
      const ColumnPlan& plan = plans_[column];
      const std::string_view cell = record.cells[column];
      if (plan.mode == Mode::Empty) contradicted_ = contradicted_ || (!certain_ && !file_.missing.has(cell));
      if (cell_size(plan) == 0) continue;
      const double value = plan.mode == Mode::Number ? number(cell, column, record.start.line) : text(cell, column);
      cells_.set(cells_.rows_, column, value);
    }
    ++cells_.rows_;
    return !contradicted_;
  }

  void add_tile(size_t offset) {
    // The tiles so far foretell the whole table's, so one that is too large is refused at once.
    const double share = static_cast<double>(offset + 1) / file_.text.view.size();
    require_memory(cells_.tiles_.size() * tile_size_ / share, file_.name);
    cells_.tiles_.push_back(allocate(tile_size_, file_.name));
  }

  double number(std::string_view cell, size_t column, int64_t line) {
    const ColumnPlan& plan = plans_[column];
    std::optional<double> value = parse_number(cell, plan.mark);
    if (!value && !plan.unit.empty()) {
      if (const auto quantity = split_unit(cell); quantity.unit == plan.unit)
        value = parse_number(quantity.number, plan.mark);
    }
    if (plan.unmarked && !certain_ && cell.find_first_of(".,") != cell.npos) contradicted_ = true;
    const double largest = plan.exact ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    if (value && std::abs(*value) <= largest) return file_.missing.has(*value) ? NAN : *value;
    if (file_.missing.has(cell)) return NAN;
    if (const std::optional<bool> truth = plan.takes_truths ? truth_of(cell) : std::nullopt) return *truth;
    if (value) {
      fail("{}: {} is not finite{}", place(file_, line, column), shown(cell),
           std::isfinite(*value) ? " as a 32-bit float; use --precision f64"
                                 : "; if it stands for no value, name it with --missing");
    }
    if (certain_) {
      fail(
          "{}: {} is not a number{}. Correct it, name it with --missing if it stands for no value, or --drop the "
          "column",
          place(file_, line, column), shown(cell), is_number(cell) ? " with the decimal mark of the others" : "");
    }
    contradicted_ = true;
    return NAN;
  }

  double text(std::string_view cell, size_t column) {
    if (cells_.dictionaries_[column].overflowed || file_.missing.has(cell)) return NAN;
    TextMap<int64_t>& indices = indices_[column];
    if (auto found = indices.find(cell); found != indices.end()) return static_cast<double>(found->second);
    if (!plans_[column].exact && indices.size() == most_float_indices) {
      fail("{} has over {} distinct values in column {}", file_.name, most_float_indices, column + 1);
    }
    if (plans_[column].keeps_all_text) {
      require_memory(text_size_ += cell.size() + 2 * cache_line, file_.name);
    } else if (indices.size() == most_category_values) {
      cells_.dictionaries_[column].overflowed = true;
    }
    return static_cast<double>(indices.try_emplace(composed(cell), indices.size()).first->second);
  }

  const TableFile& file_;
  const std::vector<ColumnPlan>& plans_;
  bool certain_;
  Cells cells_;
  std::vector<TextMap<int64_t>> indices_;
  size_t tile_size_ = 0;
  double text_size_ = 0;
  int64_t next_line_ = 0;
  bool contradicted_ = false;
};

std::optional<Cells> Cells::read(const TableFile& file, const std::vector<ColumnPlan>& plans, bool certain) {
  return Reader(file, plans, certain).run();
}

void Cells::set(int64_t row, size_t column, double value) {
  char* first = tiles_[row >> tile_bits_].data.get() + slots_[column].offset;
  const int64_t index = row & (tile_rows() - 1);
  if (slots_[column].wide) {
    reinterpret_cast<double*>(first)[index] = value;
  } else {
    reinterpret_cast<float*>(first)[index] = static_cast<float>(value);
  }
}

void Cells::choose(std::vector<int32_t> rows) {
  blank_rows_.clear();
  if (std::ssize(rows) == rows_ && std::ranges::is_sorted(rows)) return;
  rows_ = std::ssize(rows);
  std::vector<double> values(rows_);
  for (size_t column = 0; column < slots_.size(); ++column) {
    if (slots_[column].empty) continue;
    for (int64_t row = 0; row < rows_; ++row) values[row] = at(rows[row], column);
    for (int64_t row = 0; row < rows_; ++row) set(row, column, values[row]);
  }
  chosen_ = std::move(rows);
}

int64_t Cells::line(int64_t row) const {
  if (!chosen_.empty()) row = chosen_[row];
  auto jump = std::prev(std::upper_bound(line_jumps_.begin(), line_jumps_.end(), row,
                                         [](int64_t wanted, const auto& entry) { return wanted < entry.first; }));
  return jump->second + row - jump->first;
}

}  // namespace nnc::data
