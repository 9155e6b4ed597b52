// LLVM's model of a CPU.
#pragma once

#include <memory>

#include <llvm/Target/TargetMachine.h>

#include "compiler/codegen/codegen.h"

namespace nnc::codegen {

void initialize_llvm();

std::unique_ptr<llvm::TargetMachine> target_machine(const Cpu& cpu);

}  // namespace nnc::codegen
