#include "compiler/frontend/prelude/prelude.h"

#include <utility>

namespace nnc::frontend {

const std::vector<Statement>& prelude() {
  static const std::vector<Statement> statements = [] {
    std::vector<Source> files{
#include "prelude.inc"
    };
    std::vector<Statement> all;
    for (Source& file : files) {
      for (Statement& statement : parse_file(std::make_shared<const Source>(std::move(file)))) {
        all.push_back(std::move(statement));
      }
    }
    return all;
  }();
  return statements;
}

}  // namespace nnc::frontend
