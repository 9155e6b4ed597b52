// The graphs that get compiled, each cut from a model. They are simplified, and keep only the inputs that they use.
//
// An output named after a variable is its next value. Any other is a result, which the caller reads after a run.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/model.h"

namespace nnc::transforms {

/// Names of the fields that no data supplies, so that their draws stand for them.
using Drawn = std::set<std::string>;

/// The names of results. The language's names cannot hold a colon, so these meet no variable's.
inline const std::string loss_result = ":loss";
inline std::string metric_result(const std::string& metric) { return "metric:" + metric; }
inline std::string gradient_result(const std::string& parameter) { return "gradient:" + parameter; }
inline std::string value_result(const std::string& name) { return "value:" + name; }

/// Forward, backward and update. Results: the batch's mean loss and metrics.
Graph training_step(const Model& model, const Stage& stage, const Drawn& drawn = {});

/// Results: the batch's mean loss and metrics, and that loss's gradient for each trained parameter, unclipped.
Graph gradients(const Model& model, const Stage& stage, const Drawn& drawn = {});

/// Results: the batch's mean loss and metrics.
Graph evaluation(const Model& model, const Stage& stage, const Drawn& drawn = {});

/// The `graph` level of `nnc dump`: the outputs, then the loss and metrics of `stage` if any, for one example.
/// The `grad` level is `training_step`.
Graph forward(const Model& model, const Stage* stage, const Drawn& drawn = {});

/// Results: these values, such as the model's outputs or what a statistic measures.
Graph prediction(const Model& model, const std::vector<NamedValue>& values, const Drawn& drawn = {});

/// Results: the initial values of these variables, as `value_result`s. Other variables that they use are inputs.
Graph initial_values(const Model& model, const std::vector<Variable>& variables);

}  // namespace nnc::transforms
