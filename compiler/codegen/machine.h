// LLVM's back ends.
#pragma once

#include <functional>

#include "compiler/codegen/codegen.h"

namespace llvm {
class Module;
}

namespace nnc::codegen {

void initialize_llvm();

/// Compiles the module that `fill` fills.
std::string emit_module(const Cpu& cpu, Emission emission, const std::function<void(llvm::Module&)>& fill);

}  // namespace nnc::codegen
