// Tells whether an output predicts a field, so that it can be written in that field's words.
#pragma once

#include <string>

#include "ir/model.h"

namespace nnc::data {

/// Whether the output comes from the same last layer as a loss compares with this target, or passes on or scores
/// this class input. A summary of the scores, such as their maximum, predicts nothing.
/// A field that the model does not declare is a target that it was once trained on.
bool predicts(const Model& model, const NamedValue& output, const std::string& field);

}  // namespace nnc::data
