// Predictions as NumPy's arrays: one output in a .npy, or all in a .npz.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "ir/diagnostic.h"
#include "tools/data/array/formats.h"
#include "tools/data/files/output_file.h"
#include "tools/data/predictions/labels.h"
#include "tools/data/predictions/writers.h"
#include "tools/data/text/number.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

/// An output's labels, if they are all whole numbers. Tokens are text, even if they are digits.
std::vector<int64_t> whole_labels(const Schema& schema, const Output& output) {
  for (const auto& [name, field] : schema.fields) {
    if (field.vocabulary && field.classes == output.classes) return {};
  }
  std::vector<int64_t> labels;
  for (const std::string& label : labels_of(schema, output)) {
    const std::optional<double> number = label == unknown_label ? -1 : parse_number(label);
    if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53) return {};
    labels.push_back(static_cast<int64_t>(*number));
  }
  return labels;
}

/// One output as the bytes of a .npy file.
class NpyEncoder {
 public:
  NpyEncoder(const Output& output, const Predictions& predictions, const Schema& schema)
      : storage_(output.type.dtype == DType::Bool          ? Storage::U8
                 : output.type.dtype == DType::Int         ? Storage::I64
                 : predictions.precision == Precision::F64 ? Storage::F64
                                                           : Storage::F32),
        shape_(output.type.shape),
        labels_(whole_labels(schema, output)) {
    shape_.insert(shape_.begin(), predictions.rows);
  }

  [[nodiscard]] std::string header() const {
    if (storage_ == Storage::U8) return npy_header("|b1", shape_);
    return npy_header(storage_ == Storage::I64 ? "<i8" : storage_ == Storage::F64 ? "<f8" : "<f4", shape_);
  }

  [[nodiscard]] size_t file_size() const { return header().size() + element_count(shape_) * byte_size(storage_); }

  void append(const std::vector<double>& values, std::string& bytes) const {
    const auto append_as = [&](auto convert) {
      const size_t used = bytes.size();
      bytes.resize(used + values.size() * byte_size(storage_));
      char* place = bytes.data() + used;
      for (const double value : values) {
        const auto number = convert(value);
        std::memcpy(place, &number, sizeof number);
        place += sizeof number;
      }
    };
    switch (storage_) {
      case Storage::U8: return append_as([](double value) { return value != 0; });
      case Storage::I64: return append_as([&](double value) { return label_of(static_cast<int64_t>(value)); });
      case Storage::F64: return append_as([](double value) { return value; });
      default: return append_as([](double value) { return static_cast<float>(value); });
    }
  }

 private:
  [[nodiscard]] int64_t label_of(int64_t value) const {
    return value >= 0 && value < std::ssize(labels_) ? labels_[value] : value;
  }

  Storage storage_;
  Shape shape_;
  std::vector<int64_t> labels_;
};

class NpyWriter : public PredictionWriter {
 public:
  NpyWriter(const fs::path& path, const Predictions& predictions)
      : file_(path),
        encoder_(predictions.outputs[0], predictions, decode_schema(predictions.schema)),
        bytes_(encoder_.header()) {}

  void append(std::span<const std::vector<double>> values) override {
    encoder_.append(values[0], bytes_);
    if (bytes_.size() < buffer_size) return;
    file_.write(bytes_);
    bytes_.clear();
  }

  void finish() override {
    file_.write(bytes_);
    file_.commit();
  }

 private:
  static constexpr size_t buffer_size = 1 << 16;  // a batch may be just a few bytes

  OutputFile file_;
  NpyEncoder encoder_;
  std::string bytes_;
};

/// A zip file holds one array after another, so they are gathered in memory.
class NpzWriter : public PredictionWriter {
 public:
  NpzWriter(const fs::path& path, const Predictions& predictions) : file_(path) {
    const Schema schema = decode_schema(predictions.schema);
    double memory = 0;
    for (const Output& output : predictions.outputs) {
      const NpyEncoder& encoder = encoders_.emplace_back(output.name, NpyEncoder(output, predictions, schema)).second;
      require_memory(memory += encoder.file_size(), path.string() + ", unlike a .npy or .csv,");
      std::string& member = members_[output.name] = encoder.header();
      member.reserve(encoder.file_size());
    }
  }

  void append(std::span<const std::vector<double>> values) override {
    for (size_t i = 0; i < encoders_.size(); ++i) encoders_[i].second.append(values[i], members_[encoders_[i].first]);
  }

  void finish() override {
    write_npz(file_, members_);
    file_.commit();
  }

 private:
  OutputFile file_;
  std::vector<std::pair<std::string, NpyEncoder>> encoders_;
  std::map<std::string, std::string> members_;
};

}  // namespace

std::unique_ptr<PredictionWriter> open_npy(const std::filesystem::path& path, const Predictions& predictions) {
  if (predictions.outputs.size() == 1) return std::make_unique<NpyWriter>(path, predictions);
  Names names;
  for (const Output& output : predictions.outputs) names.push_back(shown(output.name));
  fail("a .npy holds one output, but there are {}; choose with --outputs, or write a .npz", listed(names));
}

std::unique_ptr<PredictionWriter> open_npz(const std::filesystem::path& path, const Predictions& predictions) {
  return std::make_unique<NpzWriter>(path, predictions);
}

}  // namespace nnc::data
