// The element-wise primitives as inline vector code.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "ir/loop/loop.h"

namespace nnc::codegen {

/// The operands and the result are vectors of one width.
llvm::Value* emit_elementwise(llvm::IRBuilder<>& builder, op::Elementwise kind, llvm::ArrayRef<llvm::Value*> operands,
                              llvm::Type* result);

llvm::Value* emit_intrinsic(llvm::IRBuilder<>& builder, loop::Intrinsic kind, llvm::ArrayRef<llvm::Value*> operands,
                            llvm::Type* result);

/// Between any kinds of number: floats saturate, and anything but 0 is true.
llvm::Value* emit_conversion(llvm::IRBuilder<>& builder, llvm::Value* value, llvm::Type* result, bool is_signed = true);

}  // namespace nnc::codegen
