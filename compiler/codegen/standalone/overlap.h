// Lets a batch's outputs share arrays with its inputs, although the rows are read and written a few at a time.
#pragma once

#include <vector>

#include <llvm/IR/IRBuilder.h>

namespace nnc::codegen {

struct Rows {
  llvm::Value* first = nullptr;
  int64_t row_bytes = 0;
};

/// An output would overtake an input with shorter rows in the same array. This moves such an input to the array's end,
/// where each row is read before it is overwritten, and changes `inputs` to say so.
/// Before any move, it goes to `refuse` if arrays overlap in a way that no move can mend.
void emit_room_for_outputs(llvm::IRBuilder<>& builder, std::vector<Rows>& inputs, const std::vector<Rows>& outputs,
                           llvm::Value* count, llvm::BasicBlock* refuse);

}  // namespace nnc::codegen
