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

/// What the sums of `pooled` run over.
enum class Pooling : uint8_t {
  Batch,
  Set,  // one of many batches, so the caller supplies what it has found over all of them
};

/// The names for a stage's pool of this index. With the loss and metrics come the means of its two parts.
inline std::string numerator_result(size_t pool) { return "numerator:" + std::to_string(pool); }
inline std::string denominator_result(size_t pool) { return "denominator:" + std::to_string(pool); }

/// With `Pooling::Set`, these variables hold its value, and the loss's derivative by its numerator's mean.
/// The gradients include that by its value.
inline std::string pool_value(size_t pool) { return ":pool." + std::to_string(pool); }
inline std::string pool_slope(size_t pool) { return ":slope." + std::to_string(pool); }

/// The stage with full batches of another size. Throws `Error` if it cannot train on those.
Stage with_batch(Stage stage, int64_t batch);

/// Forward, backward and update. Results: the batch's mean loss and metrics.
/// A batch counts as short if it has up to a third of the stage's `batch`.
Graph training_step(const Model& model, const Stage& stage, const Drawn& drawn = {});

/// Results: the batch's mean loss and metrics, and that loss's gradient for each trained parameter, unclipped.
Graph gradients(const Model& model, const Stage& stage, const Drawn& drawn = {}, Pooling pooling = Pooling::Batch);

/// Results: the batch's mean loss and metrics.
Graph evaluation(const Model& model, const Stage& stage, const Drawn& drawn = {}, Pooling pooling = Pooling::Batch);

/// The same just as the model states it, with nothing simplified, for the evaluator.
Graph literal_evaluation(const Model& model, const Stage& stage, const Drawn& drawn = {});

/// The `graph` level of `nnc dump`: the outputs, then the loss and metrics of `stage` if any, for one example.
/// The `grad` level is `training_step`.
Graph forward(const Model& model, const Stage* stage, const Drawn& drawn = {});

/// Results: these values, such as the model's outputs or what a statistic measures.
Graph prediction(const Model& model, const std::vector<NamedValue>& values, const Drawn& drawn = {});

/// Results: the initial values of these variables, as `value_result`s. Other variables that they use are inputs.
Graph initial_values(const Model& model, const std::vector<Variable>& variables);

}  // namespace nnc::transforms
