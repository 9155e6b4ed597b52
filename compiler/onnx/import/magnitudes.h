// The language's ints have 32 bits and ONNX's usually 64. This follows how large they can get, and bounds the model's
// inputs so that none of them wraps.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/import/term.h"

namespace nnc::onnx {

/// The input `x`, which has this name in the model file.
Term bounded_input(Term x, const std::string& name, proto::Element element);

/// `x`, whose elements are among those of `sources`.
Term bounded_by(Term x, const Terms& sources);

/// Whether `y` is a sum or a product of 64-bit integers that does not fit 32 bits for some inputs.
bool may_overflow(const proto::Node& node, const std::vector<std::optional<Term>>& operands, const Term& y);

/// Sets the magnitudes of a node's results, and asks of `Script::bounds` that they fit.
/// Throws `Error` if they cannot. Nodes that hold graphs see to their own.
void bound_results(const proto::Node& node, const std::vector<std::optional<Term>>& operands, Terms& results);

/// `state`, as any pass of a loop that started from `first` may see it.
Term bounded_state(Term state, const Term& first);

/// Makes that hold for so many passes, each of which gives `next`.
void bound_growth(const Term& first, const Term& next, int64_t passes);

}  // namespace nnc::onnx
