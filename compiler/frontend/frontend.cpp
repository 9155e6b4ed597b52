// The stages, each in a folder that includes only those before it:
//
//   syntax/     text to tokens to a tree, for a file and its imports
//   values/     what expressions evaluate to, and the graph that is being built
//   builtins/   operators and primitive functions on those values
//   prelude/    the library, written in the language itself
//   elaborate/  the interpreter, which runs the prelude and then the model
#include "compiler/frontend/frontend.h"

#include "compiler/frontend/deep_stack.h"
#include "compiler/frontend/elaborate/interpreter.h"
#include "compiler/frontend/elaborate/passes.h"

namespace nnc::frontend {

Outline outline(const std::shared_ptr<const Source>& source) {
  Outline found;
  on_deep_stack([&] {
    const Program program = load_program(source, {});
    for (const std::string_view name : settable_consts(program)) found.consts.emplace_back(name);
    for (const File& file : program.files) {
      if (!file.empty()) found.files.emplace_back(file.front().name.span.source->path);
    }
  });
  return found;
}

std::vector<Declaration> declarations(const std::shared_ptr<const Source>& source, const Settings& settings) {
  std::vector<Declaration> fields;
  on_deep_stack([&] {
    Program program = load_program(source, settings);
    Context context;
    fields = Interpreter(program, context).declarations();
  });
  return fields;
}

Model elaborate(const std::shared_ptr<const Source>& source, const Settings& settings, Mode mode) {
  Model model;
  on_deep_stack([&] {
    Program program = load_program(source, settings);
    model = run_passes(program, mode);
  });
  return model;
}

}  // namespace nnc::frontend
