// The commands of `nnc`, and all that a command line can tell them.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tools/data/dataset.h"

namespace nnc::cli {

/// An empty string or list is a flag that was not given.
struct Arguments {
  std::string model;
  std::vector<std::string> settings;  // each NAME=VALUE
  std::string weights;
  std::string output;
  std::string stage;
  std::vector<std::string> outputs;

  std::vector<std::string> data;
  std::vector<std::string> valid;
  data::TableOptions table;
  std::optional<int64_t> examples;

  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  std::optional<int64_t> batch;
  std::optional<uint64_t> seed;
  bool no_shuffle = false;
  bool resume = false;
  bool restart = false;
  std::optional<double> checkpoint_seconds;

  std::optional<Precision> precision;
  std::optional<int> threads;
  std::string cpu;
  std::string target;
  bool trains = false;  // a compiled model

  bool json = false;
  bool quiet = false;
  std::string plot;

  std::string prompt;
  int64_t length = 500;
  double temperature = 1;

  std::string level = "graph";
  std::string format = "text";
  std::vector<std::string> passes;

  bool no_batch = false;
};

/// Flags that make no sense, whatever the files hold.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Status : uint8_t { Success = 0, Fault = 1, Usage = 2, Interrupted = 130 };

Status run_check(const Arguments& arguments);
Status run_train(const Arguments& arguments);
Status run_eval(const Arguments& arguments);
Status run_predict(const Arguments& arguments);
Status run_generate(const Arguments& arguments);
Status run_grad(const Arguments& arguments);
Status run_gradcheck(const Arguments& arguments);
Status run_dump(const Arguments& arguments);
Status run_opt(const Arguments& arguments);
Status run_bench(const Arguments& arguments);
Status run_compile(const Arguments& arguments);
Status run_sweep(const Arguments& arguments);
Status run_landscape(const Arguments& arguments);
Status run_import(const Arguments& arguments);
Status run_export(const Arguments& arguments);

}  // namespace nnc::cli
