// A program is run once for each meaning that `training` has: in the stages, which may freeze different layers, and in
// prediction. The passes build one graph.
#pragma once

#include "compiler/frontend/frontend.h"
#include "compiler/frontend/syntax/program.h"

namespace nnc::frontend {

Model run_passes(Program& program, Mode mode);

}  // namespace nnc::frontend
