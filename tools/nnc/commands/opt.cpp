// `nnc opt`: runs named passes on graph IR in its text form.
#include "compiler/frontend/frontend.h"
#include "compiler/transforms/passes.h"
#include "ir/graph/dot.h"
#include "ir/graph/text.h"
#include "tools/nnc/terminal.h"

namespace nnc::cli {

Status run_opt(const Arguments& arguments) {
  const Graph graph = transforms::run_passes(parse_graph(frontend::read_source(arguments.model)), arguments.passes);
  print(arguments.format == "dot" ? to_dot(graph) : to_text(graph));
  return Status::Success;
}

}  // namespace nnc::cli
