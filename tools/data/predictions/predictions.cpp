#include "tools/data/predictions/predictions.h"

#include <csv.h>
#include <fmt/compile.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/files/output_file.h"
#include "tools/data/predictions/sheet.h"
#include "tools/data/schema.h"
#include "tools/data/text/number.h"
#include "tools/data/text/unicode.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

/// The field that an output most likely predicts, of those that `suits`: a target, and one that it is named after.
template <class Predicate>
const FieldSchema* predicted_field(const Schema& schema, const Output& output, Predicate suits) {
  const FieldSchema* best = nullptr;
  int best_rank = -1;
  for (const auto& [name, field] : schema.fields) {
    const int rank = 2 * field.is_target + (output.name.find(name) != std::string::npos);
    if (!suits(field) || rank < best_rank) continue;
    const bool is_tie = rank == best_rank && (!best || best->class_names() != field.class_names());
    best = is_tie ? nullptr : &field;
    best_rank = rank;
  }
  return best;
}

/// What the user called each value of a `class` or `bool` output.
Names labels_of(const Schema& schema, const Output& output) {
  const int64_t classes = output.type.dtype == DType::Bool ? 2 : output.classes;
  const FieldSchema* field = predicted_field(schema, output, [&](const FieldSchema& candidate) {
    return classes > 0 && candidate.classes == classes && (candidate.is_target || output.classes > 0);
  });
  return field ? field->class_names() : Names();
}

/// What each element of a vector output stands for: a class, or one of several target columns.
Names element_names(const Schema& schema, const Output& output) {
  if (output.type.shape.size() != 1) return {};
  const int64_t size = output.type.shape[0];
  const FieldSchema* field = predicted_field(schema, output, [&](const FieldSchema& candidate) {
    return candidate.is_target && (candidate.classes == size || std::ssize(candidate.columns) == size);
  });
  if (!field) return {};
  if (std::ssize(field->columns) != size) return field->class_names();
  Names names;
  for (const ColumnSchema& column : field->columns) names.push_back(column.name);
  return names;
}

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
  CsvWriter(const fs::path& path, const Predictions& predictions) : wide_(predictions.precision == Precision::F64) {
    if (!path.empty()) file_.emplace(path);
    const Schema schema = decode_schema(predictions.schema);
    for (const Output& output : predictions.outputs) {
      Column& column =
          columns_.emplace_back(Column{element_count(output.type.shape), output.type.dtype == DType::Float});
      for (const std::string& label : labels_of(schema, output)) column.labels.push_back(csv_cell(label));
      const Names names = element_names(schema, output);
      for (int64_t i = 0; i < column.size; ++i) {
        const std::string element = i < std::ssize(names) ? names[i] : std::to_string(i);
        text_ += csv_cell(column.size == 1 ? output.name : output.name + "." + element) + ',';
      }
    }
    if (text_.empty()) fail("the model has no output to write");
    text_.back() = '\n';
  }

  void append(std::span<const std::vector<double>> values) override {
    for (size_t row = 0; row < values[0].size() / columns_[0].size; ++row) {
      for (size_t i = 0; i < columns_.size(); ++i) {
        for (double value : std::span(values[i]).subspan(row * columns_[i].size, columns_[i].size))
          add(value, columns_[i]);
      }
      text_.back() = '\n';
      if (text_.size() >= buffer_size) flush();
    }
  }

  void finish() override {
    flush();
    if (file_) file_->commit();
  }

 private:
  static constexpr size_t buffer_size = 1 << 16;

  struct Column {
    int64_t size = 0;
    bool is_float = false;
    Names labels;  // as cells
  };

  void add(double value, const Column& column) {
    char digits[32];
    if (value >= 0 && value < static_cast<double>(column.labels.size())) {
      text_ += column.labels[static_cast<size_t>(value)];
    } else if (column.is_float && !wide_) {
      text_.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), static_cast<float>(value)));
    } else {
      text_.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), value));
    }
    text_ += ',';
  }

  void flush() {
    if (file_) {
      file_->write(text_);
    } else if (std::fwrite(text_.data(), 1, text_.size(), stdout) != text_.size() || std::fflush(stdout) != 0) {
      fail("cannot write to standard output: {}", std::strerror(errno));
    }
    text_.clear();
  }

  std::optional<OutputFile> file_;
  bool wide_;
  std::vector<Column> columns_;
  std::string text_;
};

/// One output as the bytes of a .npy file. A class is its label if all labels are whole numbers, and else its number.
class NpyEncoder {
 public:
  NpyEncoder(const Output& output, const Predictions& predictions, const Schema& schema)
      : dtype_(output.type.dtype), wide_(predictions.precision == Precision::F64), shape_(output.type.shape) {
    shape_.insert(shape_.begin(), predictions.rows);
    const bool is_text = std::any_of(schema.fields.begin(), schema.fields.end(), [&](const auto& entry) {
      return entry.second.vocabulary && entry.second.classes == output.classes;
    });
    for (const std::string& label : is_text ? Names() : labels_of(schema, output)) {
      const std::optional<double> number = parse_number(label);
      if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53) {
        labels_.clear();
        break;
      }
      labels_.push_back(*number);
    }
  }

  [[nodiscard]] std::string header() const {
    return npy_header(dtype_ == DType::Bool ? "|b1" : dtype_ == DType::Int ? "<i8" : wide_ ? "<f8" : "<f4", shape_);
  }

  void append(const std::vector<double>& values, std::string& bytes) const {
    auto add = [&](auto number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); };
    for (double value : values) {
      if (dtype_ == DType::Bool) {
        add(value != 0);
      } else if (dtype_ == DType::Int) {
        add(static_cast<int64_t>(
            value >= 0 && value < static_cast<double>(labels_.size()) ? labels_[static_cast<size_t>(value)] : value));
      } else {
        wide_ ? add(value) : add(static_cast<float>(value));
      }
    }
  }

 private:
  DType dtype_;
  bool wide_;
  Shape shape_;
  std::vector<double> labels_;
};

class NpyWriter : public PredictionWriter {
 public:
  NpyWriter(const fs::path& path, const Predictions& predictions)
      : file_(path), encoder_(predictions.outputs[0], predictions, decode_schema(predictions.schema)) {
    file_.write(encoder_.header());
  }

  void append(std::span<const std::vector<double>> values) override {
    std::string bytes;
    encoder_.append(values[0], bytes);
    file_.write(bytes);
  }

  void finish() override { file_.commit(); }

 private:
  OutputFile file_;
  NpyEncoder encoder_;
};

/// A zip file holds one array after another, so they are gathered in memory.
class NpzWriter : public PredictionWriter {
 public:
  NpzWriter(const fs::path& path, const Predictions& predictions) : file_(path) {
    const Schema schema = decode_schema(predictions.schema);
    constexpr int copies = 3;
    double memory = 0;
    for (const Output& output : predictions.outputs) {
      memory += static_cast<double>(predictions.rows) * element_count(output.type.shape) * sizeof(float) * copies;
      encoders_.emplace_back(output.name, NpyEncoder(output, predictions, schema));
      members_[output.name] = encoders_.back().second.header();
    }
    require_memory(memory, path.string());
  }

  void append(std::span<const std::vector<double>> values) override {
    for (size_t i = 0; i < encoders_.size(); ++i) encoders_[i].second.append(values[i], members_[encoders_[i].first]);
  }

  void finish() override {
    file_.write(encode_npz(members_).view);
    file_.commit();
  }

 private:
  OutputFile file_;
  std::vector<std::pair<std::string, NpyEncoder>> encoders_;
  std::map<std::string, std::string> members_;
};

}  // namespace

std::unique_ptr<PredictionWriter> open_predictions(const fs::path& path, const Predictions& predictions) {
  const std::string type = folded(path.extension().string());
  if (type == ".png") return open_sheet(path, predictions);
  if (type == ".npz") return std::make_unique<NpzWriter>(path, predictions);
  if (type == ".npy") {
    if (predictions.outputs.size() == 1) return std::make_unique<NpyWriter>(path, predictions);
    Names names;
    for (const Output& output : predictions.outputs) names.push_back(shown(output.name));
    fail("a .npy holds one output, but there are {}; choose with --outputs, or write a .npz", listed(names));
  }
  for (std::string_view other : {".gz", ".json", ".xlsx", ".parquet", ".safetensors", ".svg", ".jpg"}) {
    if (type == other) fail("cannot write predictions as {}; the formats are .csv, .npy, .npz and .png", type);
  }
  return std::make_unique<CsvWriter>(path, predictions);
}

}  // namespace nnc::data
