// Buffers: the tensors that kernels read and write. How and where they lie in memory is decided later.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/kernels/kernel.h"

namespace nnc::schedule {

/// No element is stored once it has been loaded. A `Variable` is the reverse: every load sees its old value.
struct Buffer {
  enum class Kind : uint8_t {
    Temporary,
    Constant,
    Summed,    // its writers leave this rank's share of a sum over the batch, and its readers see the whole
    Variable,  // lasts between runs
    Result,    // the caller reads it
    Control,   // the caller writes it before a run
    Field,     // the caller's own memory
  };

  std::string name;
  Kind kind = Kind::Temporary;
  DType dtype = DType::Float;
  Storage storage = Storage::F32;
  Shape shape;
  std::vector<AxisKind> dimensions;
  std::vector<double> values;  // of a constant
  int64_t row_stride = 0;      // of a field

  [[nodiscard]] std::optional<int> dimension_of(AxisKind wanted) const;
  [[nodiscard]] bool is_grouped() const { return !dimensions.empty() && dimensions[0] == AxisKind::Group; }
  [[nodiscard]] bool has_examples() const { return dimension_of(AxisKind::Example).has_value(); }
  [[nodiscard]] bool is_internal() const { return kind == Kind::Temporary || kind == Kind::Summed; }
  [[nodiscard]] bool is_dense() const { return kind == Kind::Control || kind == Kind::Field; }
  [[nodiscard]] bool is_examples_result() const { return kind == Kind::Result && has_examples(); }

  /// The caller reads and writes these in row-major order.
  [[nodiscard]] bool has_callers_layout() const { return is_dense() || is_examples_result(); }
};

constexpr Storage float_storage(Precision precision) {
  return precision == Precision::F64 ? Storage::F64 : Storage::F32;
}

class Buffers {
 public:
  explicit Buffers(Precision precision) : precision_(precision) {}

  Buffer& operator[](BufferId id) { return buffers_[static_cast<size_t>(id)]; }
  const Buffer& operator[](BufferId id) const { return buffers_[static_cast<size_t>(id)]; }
  [[nodiscard]] size_t size() const { return buffers_.size(); }
  [[nodiscard]] std::vector<BufferId> ids() const;

  /// A new temporary with a dimension for each of these axes, and its element at them.
  Access allocate(std::string name, DType dtype, const std::vector<Axis>& axes);

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] Storage storage_of(DType dtype) const {
    return dtype == DType::Float ? float_storage(precision_) : Storage::I32;
  }

 private:
  Precision precision_;
  std::vector<Buffer> buffers_;
};

/// Something for each buffer. It grows to hold those that are added later.
template <class T>
class PerBuffer {
 public:
  PerBuffer() = default;
  explicit PerBuffer(const Buffers& buffers) : items_(buffers.size()) {}

  T& operator[](BufferId id) {
    if (static_cast<size_t>(id) >= items_.size()) items_.resize(static_cast<size_t>(id) + 1);
    return items_[static_cast<size_t>(id)];
  }
  const T& operator[](BufferId id) const {
    static const T blank{};
    return static_cast<size_t>(id) < items_.size() ? items_[static_cast<size_t>(id)] : blank;
  }

 private:
  std::vector<T> items_;
};

}  // namespace nnc::schedule
