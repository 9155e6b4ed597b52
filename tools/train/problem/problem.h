// A model together with its data, and questions about what its parts use.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/frontend.h"
#include "compiler/transforms/programs.h"
#include "runtime/ranks.h"
#include "tools/data/dataset.h"

namespace nnc::train {

struct Problem {
  std::shared_ptr<const Source> source;
  frontend::Settings settings;  // from `--set`, the weights and the data
  std::string schema;
  Model model;
  std::shared_ptr<const data::Dataset> data;  // null if there is none
  Options options;                            // each program sets its own batch and layouts
  runtime::Ranks* ranks = &runtime::alone;    // that share the batches of training and validation

  /// The same model with `training` false.
  [[nodiscard]] Model for_inference() const;

  /// The data's main set if these values read any of it. Else `count` examples that are all drawn.
  [[nodiscard]] data::Set examples_for(const std::vector<ValueId>& values, int64_t count) const;
};

/// Examples that no data supplies. Throws `Error` past a limit.
data::Set drawn_set(int64_t count);

const std::string& name_of(const Model& model, ValueId input);

/// The loss, then the metrics.
std::vector<NamedValue> scores_of(const Stage& stage);

/// All that a step computes.
std::vector<ValueId> values_of(const Stage& stage);
std::vector<ValueId> values_of(const std::vector<NamedValue>& named);

std::vector<std::string> trained_names(const Model& model, const Stage& stage);

/// The stage as if it trained all parameters, so that its gradient has a part for each.
Stage with_every_parameter(const Model& model, Stage stage);

/// The fields that these values read, and that the draws of those fields read.
std::vector<Field> fields_read(const Model& model, const std::vector<ValueId>& values);

/// The fields that are drawn, because the set lacks them.
transforms::Drawn drawn_without(const Model& model, const data::Set& set);

/// The floating-point operations that a node takes for one example, or once if it is shared.
double flops(const Graph& graph, const Node& node);

/// Of all the nodes that differ between examples.
double flops_per_example(const Graph& graph);

int64_t parameter_count(const Model& model);
int64_t trained_count(const Model& model, const Stage& stage);

}  // namespace nnc::train
