// A model as a C library: programs that share one arena, which is the caller's struct, and the calls that run them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/loop/loop.h"

namespace nnc::loop {

/// A pointer that a call takes, to dense rows of floats at the precision or of 32-bit ints.
struct Argument {
  std::string name;  // as declared
  nnc::Type type;
  int64_t classes = 0;              // n for `class(n)`
  std::string tensor;               // the export that it fills or is filled from
  std::vector<std::string> labels;  // of its classes or elements, if they have names
  bool is_target = false;
  bool may_be_nan = false;  // in training too, since the model tests for it
};

/// A program and the most examples that a run of it takes.
struct Entry {
  Program program;
  int64_t batch = 1;
};

struct Library {
  /// Bytes that `init` puts in the zeroed arena.
  struct Segment {
    int64_t offset = 0;
    std::string bytes;
  };

  std::string name;
  Storage floats = Storage::F32;
  int64_t arena_bytes = 0;
  std::vector<Segment> initial;

  std::vector<Argument> inputs, outputs;
  Entry predict_one;
  std::optional<Entry> predict_many;
  std::optional<int64_t> examples_drawn;  // the offset of their 32-bit count, if predicting draws random numbers

  std::vector<Argument> training_fields;  // all inputs, then the targets
  std::optional<Entry> train;
  std::string loss;  // the export of `train` that holds it

  [[nodiscard]] Storage storage_of(const Argument& argument) const {
    return argument.type.dtype == DType::Float ? floats : Storage::I32;
  }
};

}  // namespace nnc::loop
