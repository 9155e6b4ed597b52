// Plans that no sound estimate would pick, run so that any fault in them shows.
#pragma once

#include "compiler/schedule/stages.h"
#include "ir/graph/evaluate.h"
#include "tests/support/dice.h"

namespace nnc::testing {

/// Its vectors, registers, caches and limits are drawn, and its judge is arbitrary.
schedule::Machine scrambled_machine(Dice& dice);

/// The whole arena starts as NaN, and one thread runs the pieces of each phase in an order that is drawn.
/// A lone rank's messages change nothing.
Batch run_poisoned(const schedule::Plan& plan, const Graph& graph, const Batch& inputs, size_t examples, Dice& dice);

}  // namespace nnc::testing
