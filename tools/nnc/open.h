// From the command line to a model with its data and weights.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tools/nnc/commands.h"
#include "tools/train/files/saved.h"

namespace nnc::cli {

/// What a command does with a model.
struct Use {
  data::Purpose purpose = data::Purpose::Train;
  frontend::Mode mode = frontend::Mode::Training;

  /// The values that it computes. Only the fields that they read need data.
  std::function<std::vector<ValueId>(const Model&)> values = [](const Model&) { return std::vector<ValueId>{}; };
};

/// Computes the loss and metrics of the chosen stage.
Use scoring(const Arguments& arguments, data::Purpose purpose, frontend::Mode mode);

/// Computes the chosen outputs.
Use predicting(const Arguments& arguments);

/// Runs the stages of the plan.
Use training(const train::Plan& plan);

/// Data that is already loaded, by the fields that it was loaded for.
using DataCache = std::map<std::string, std::shared_ptr<const data::Dataset>>;

/// The model and its data. The flags come first, then what was `saved`, then what the data says.
train::Problem open_problem(const Arguments& arguments, const Use& use, const train::Metadata& saved,
                            DataCache* cache = nullptr);

struct Opened {
  train::Problem problem;
  train::Weights weights;  // those that `--weights` has
  Counters counters;
};

/// Unless the purpose is training, `--weights` must have every parameter.
Opened open(const Arguments& arguments, const Use& use, DataCache* cache = nullptr);

/// `--stage`, or else the last.
const Stage& chosen_stage(const Arguments& arguments, const Model& model);

/// `--outputs`, or else all.
std::vector<NamedValue> chosen_outputs(const Arguments& arguments, const Model& model);

/// The plan that the flags make of `base`.
train::Plan plan_from(const Arguments& arguments, train::Plan base = {});

/// Opens the model to train it from its start, or from `--weights`.
Opened open_to_train(const Arguments& arguments, DataCache* cache = nullptr);

/// For `dump` and `bench`, which look at a training step, or with `--outputs` or no stage at the code that predicts.
Opened open_to_inspect(const Arguments& arguments);
const Stage* inspected_stage(const Arguments& arguments, const Model& model);
Graph inspected_graph(const Arguments& arguments, const Model& model, const Stage* stage,
                      const transforms::Drawn& drawn);

/// The data, or else `--examples` that are all drawn.
data::Set examples_from(const Arguments& arguments, const train::Problem& problem, int64_t usual);

/// The name and the value of a `--set`.
std::pair<std::string, std::string> split_setting(const std::string& setting);

/// Throws `Error` unless `path` is empty, or can be written and replaces nothing that the command reads.
void check_output(const std::string& path, const Arguments& arguments, const train::Problem& problem);

}  // namespace nnc::cli
