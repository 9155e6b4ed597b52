// The functions of the loop IR as LLVM IR, instruction for instruction.
#pragma once

#include <vector>

#include <llvm/IR/Module.h>

#include "ir/loop/loop.h"

namespace nnc::codegen {

/// Adds the kernels and the phases, all internal, and returns the phases.
std::vector<llvm::Function*> add_functions(llvm::Module& module, const loop::Program& program);

/// Read-only bytes, aligned to a cache line.
llvm::GlobalVariable* add_bytes(llvm::Module& module, llvm::StringRef bytes, llvm::StringRef name);

}  // namespace nnc::codegen
