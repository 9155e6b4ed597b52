// Predictions as CSV: a column for each element of each output.
#include <csv.h>
#include <fmt/compile.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "ir/diagnostic.h"
#include "tools/data/files/output_file.h"
#include "tools/data/predictions/labels.h"
#include "tools/data/predictions/writers.h"
#include "tools/data/text/number.h"

namespace nnc::data {
namespace {

constexpr size_t buffer_size = 1 << 16;
constexpr size_t longest_number = 32;  // a double's shortest form has at most 24 characters

/// An apostrophe keeps a spreadsheet from running text as a formula.
std::string csv_cell(const std::string& text) {
  const bool is_formula = text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 && !is_number(text);
  const std::string cell = is_formula ? "'" + text : text;
  if (!cell.empty() && cell.find_first_of(",;\"\t\r\n") == std::string::npos && cell.front() != ' ' &&
      cell.back() != ' ')
    return cell;
  std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
  csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
  return quoted;
}

class CsvWriter : public PredictionWriter {
 public:
  CsvWriter(const std::filesystem::path& path, const Predictions& predictions) : keys_(predictions.keys) {
    if (!path.empty()) file_.emplace(path);
    const Schema schema = decode_schema(predictions.schema);
    for (const Key& key : keys_) add_cell(csv_cell(key.name));
    for (const Output& output : predictions.outputs) {
      const bool is_float32 = output.type.dtype == DType::Float && predictions.precision != Precision::F64;
      Columns& columns = outputs_.emplace_back(Columns{element_count(output.type.shape), is_float32});
      for (const std::string& label : labels_of(schema, output)) columns.labels.push_back(csv_cell(label));
      const Names names = element_names(schema, output);
      for (int64_t i = 0; i < columns.count; ++i) {
        const std::string element = i < std::ssize(names) ? names[i] : std::to_string(i);
        add_cell(csv_cell(columns.count == 1 ? output.name : output.name + "." + element));
      }
    }
    if (outputs_.empty()) fail("the model has no output to write");
    end_row();
  }

  void append(std::span<const std::vector<double>> values) override {
    const size_t rows = values[0].size() / outputs_[0].count;
    for (size_t row = 0; row < rows; ++row, ++examples_) {
      for (const Key& key : keys_) add_cell(csv_cell(key.values[examples_]));
      for (size_t i = 0; i < outputs_.size(); ++i) {
        const Columns& columns = outputs_[i];
        for (double value : std::span(values[i]).subspan(row * columns.count, columns.count)) add_value(value, columns);
      }
      end_row();
    }
  }

  void finish() override {
    flush();
    if (file_) file_->commit();
  }

 private:
  /// Those of one output.
  struct Columns {
    int64_t count = 0;
    bool is_float32 = false;  // so that fewer digits tell it from its neighbours
    Names labels;             // as cells
  };

  void add_cell(std::string_view cell) {
    text_.append(cell);
    text_.push_back(',');
  }

  void add_value(double value, const Columns& columns) {
    if (value >= 0 && value < static_cast<double>(columns.labels.size())) {
      return add_cell(columns.labels[static_cast<size_t>(value)]);
    }
    text_.reserve(text_.size() + longest_number);
    char* end = columns.is_float32 ? fmt::format_to(text_.end(), FMT_COMPILE("{}"), static_cast<float>(value))
                                   : fmt::format_to(text_.end(), FMT_COMPILE("{}"), value);
    *end++ = ',';
    text_.resize(end - text_.begin());
  }

  void end_row() {
    text_[text_.size() - 1] = '\n';
    if (text_.size() >= buffer_size) flush();
  }

  void flush() {
    if (file_) {
      file_->write({text_.data(), text_.size()});
    } else if (std::fwrite(text_.data(), 1, text_.size(), stdout) != text_.size() || std::fflush(stdout) != 0) {
      fail("cannot write to standard output: {}", std::strerror(errno));
    }
    text_.clear();
  }

  std::span<const Key> keys_;
  size_t examples_ = 0;
  std::optional<OutputFile> file_;
  std::vector<Columns> outputs_;
  fmt::memory_buffer text_;
};

}  // namespace

std::unique_ptr<PredictionWriter> open_csv(const std::filesystem::path& path, const Predictions& predictions) {
  return std::make_unique<CsvWriter>(path, predictions);
}

}  // namespace nnc::data
