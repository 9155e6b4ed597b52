// A model as object code for a C program, which needs nothing of nnc's to run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/executable.h"
#include "ir/loop/library.h"

namespace nnc {

enum class Container : uint8_t { Object, Archive, SharedLibrary };

struct StandaloneModel {
  std::string name;  // a C identifier
  std::vector<loop::Argument> inputs, outputs;
  Graph prediction;
  int64_t prediction_batch = 1;

  std::vector<loop::Argument> training_fields;
  std::optional<Graph> training_step;
  int64_t training_batch = 1;
  std::string loss;  // the name of that result

  /// In row-major order. Those of the model itself get accessors in the header.
  std::function<std::vector<double>(const std::string&)> value_of_variable;
  std::vector<std::string> accessible;
  Counters counters;
};

struct StandaloneFiles {
  std::string code;
  std::string header;
  std::string cpu;  // the instructions that it needs, in words
  int64_t model_bytes = 0;
};

StandaloneFiles compile_standalone(const StandaloneModel& model, Options options, Container container);

}  // namespace nnc
