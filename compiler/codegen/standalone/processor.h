// What a library asks of the processor that it finds itself on: its features, and its floating-point mode.
#pragma once

#include <functional>

#include <llvm/IR/IRBuilder.h>

#include "compiler/codegen/codegen.h"

namespace nnc::codegen {

/// Ends the current block. Goes to `missing` unless the processor and the system support the CPU's instructions.
/// The function that holds it is compiled for any processor of the architecture.
void emit_feature_check(llvm::IRBuilder<>& builder, const Cpu& cpu, llvm::BasicBlock* present,
                        llvm::BasicBlock* missing);

/// Runs `body` rounding to nearest, with no traps or denormals, then restores the caller's mode and flags.
void emit_in_own_float_mode(llvm::IRBuilder<>& builder, const Cpu& cpu, const std::function<void()>& body);

}  // namespace nnc::codegen
