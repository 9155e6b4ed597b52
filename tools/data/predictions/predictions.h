// Writes a model's outputs as CSV, .npy, .npz or a .png sheet, a batch at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/type.h"
#include "tools/data/dataset.h"

namespace nnc::data {

struct Output {
  std::string name;
  Type type;                       // of one example
  int64_t classes = 0;             // n for a `class(n)`
  std::set<std::string> predicts;  // the fields whose labels it may carry
};

struct Predictions {
  std::vector<Output> outputs;
  int64_t rows = 0;
  Precision precision = Precision::F32;
  std::string schema;         // `Dataset::schema`, which names the classes
  std::span<const Key> keys;  // which CSV puts first
};

class PredictionWriter {
 public:
  virtual ~PredictionWriter() = default;

  /// Takes the next rows: for each output in order, exactly their values in row-major order.
  virtual void append(std::span<const std::vector<double>> values) = 0;

  /// Completes the file. Until then, any earlier file of that name is untouched.
  virtual void finish() = 0;

  /// The format leaves out any more.
  [[nodiscard]] virtual int64_t most_rows() const { return INT64_MAX; }
};

/// The extension chooses the format; an empty path is CSV on standard output.
/// Throws `Error` at once if the format cannot hold the outputs.
std::unique_ptr<PredictionWriter> open_predictions(const std::filesystem::path& path, const Predictions& predictions);

}  // namespace nnc::data
