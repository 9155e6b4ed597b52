// Which of a model's constants training may change. Each of those stays one parameter, however the model uses it.
#pragma once

#include <map>
#include <string>

#include "compiler/onnx/import/term.h"

namespace nnc::onnx {

/// Whether a constant has two values, one for "keep" and one for "drop": 1 and 0, or 0 and a negative whole number.
bool is_mask(const Term& x);

/// A constant that the file stores under this name: learned, fixed, or a `param` if it must stay whole.
Term stored(Term x, const std::string& name);

/// `x`, which training leaves alone wherever else the model uses it too.
Term fixed(Term x);

/// `constant`, fixed if it only standardises `x`. Weights are added and multiplied, and statistics are subtracted and
/// divided by, or applied along one axis of the input before any weight is.
Term fixed_if_statistic(Term constant, const Term& x, bool is_removed);

/// Asks that the initializers which `x` is made from be saved as they are.
void keep_whole(const Term& x);

/// Notes that `x` is saved as `home`. An initializer that is computed with, or has two homes, must stay whole.
void note_saved(const Term& x, const std::string& home);

/// The expression for a learned constant, which is saved as the file has it.
std::string parameter_code(const Term& x, const Shape& shape);

/// Exporters store a tied matrix again for its transposed use. For each such copy, the name of its original.
std::map<std::string, std::string> transposed_copies(const proto::Graph& graph);

}  // namespace nnc::onnx
