// A model file, the files that it imports, and the settings that override its consts.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "compiler/frontend/frontend.h"
#include "compiler/frontend/syntax/syntax.h"

namespace nnc::frontend {

using File = std::vector<Statement>;

/// It outlives the interpreter's passes, whose objects point into it.
struct Program {
  std::deque<File> files;  // the model's own is the first
  std::map<const Statement*, const File*> imports;
  Settings settings;
  std::deque<Expression> parsed_settings;
};

/// The consts that settings can override.
std::vector<std::string_view> settable_consts(const Program& program);

/// Parses the file and all that it imports. Throws `Error` at a fault in them, or a setting that names no const.
Program load_program(const std::shared_ptr<const Source>& source, const Settings& settings);

}  // namespace nnc::frontend
