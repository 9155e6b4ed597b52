#include "compiler/codegen/standalone/overlap.h"

namespace nnc::codegen {
namespace {

using llvm::Value;

struct Range {
  Value* begin;
  Value* end;
};

/// What must be done for one output.
struct Move {
  Value* is_needed;
  Value* from;
  Value* to;
  Value* bytes;
};

}  // namespace

void emit_room_for_outputs(llvm::IRBuilder<>& b, std::vector<Rows>& inputs, const std::vector<Rows>& outputs,
                           Value* count, llvm::BasicBlock* refuse) {
  const auto new_block = [&] { return llvm::BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent()); };
  const auto range_of = [&](const Rows& rows) {
    return Range{rows.first, b.CreatePtrAdd(rows.first, b.CreateMul(count, b.getInt64(rows.row_bytes)))};
  };
  const auto size_of = [&](const Range& range) { return b.CreatePtrDiff(b.getInt8Ty(), range.end, range.begin); };

  std::vector<Move> moves;
  for (const Rows& rows : outputs) {
    const Range output = range_of(rows);
    Range shared = output;  // the last input that overlaps it
    Value* is_shared = b.getFalse();
    Value* has_several = b.getFalse();
    Value* overtakes = b.getFalse();
    for (const Rows& input_rows : inputs) {
      const Range input = range_of(input_rows);
      Value* overlaps = b.CreateAnd(b.CreateICmpULT(input.begin, output.end), b.CreateICmpULT(output.begin, input.end));
      Value* is_ahead = b.CreateOr(b.CreateICmpUGT(output.begin, input.begin), b.CreateICmpUGT(output.end, input.end));
      Value* is_another = b.CreateOr(b.CreateICmpNE(input.begin, shared.begin), b.CreateICmpNE(input.end, shared.end));
      overtakes = b.CreateOr(overtakes, b.CreateAnd(overlaps, is_ahead));
      has_several = b.CreateOr(has_several, b.CreateAnd({overlaps, is_shared, is_another}));
      is_shared = b.CreateOr(is_shared, overlaps);
      shared = {b.CreateSelect(overlaps, input.begin, shared.begin), b.CreateSelect(overlaps, input.end, shared.end)};
    }
    Value* is_needed = b.CreateAnd(overtakes, b.CreateICmpUGT(count, b.getInt64(1)));
    Value* bytes = size_of(shared);
    moves.push_back({is_needed, shared.begin, b.CreatePtrAdd(output.end, b.CreateNeg(bytes)), bytes});
    llvm::BasicBlock* possible = new_block();
    b.CreateCondBr(b.CreateAnd(is_needed, b.CreateOr(has_several, b.CreateICmpUGT(bytes, size_of(output)))), refuse,
                   possible);
    b.SetInsertPoint(possible);
  }

  for (const Move& move : moves) {
    llvm::BasicBlock* moving = new_block();
    llvm::BasicBlock* after = new_block();
    b.CreateCondBr(move.is_needed, moving, after);
    b.SetInsertPoint(moving);
    b.CreateMemMove(move.to, {}, move.from, {}, move.bytes);
    b.CreateBr(after);
    b.SetInsertPoint(after);
    for (Rows& input : inputs)
      input.first =
          b.CreateSelect(b.CreateAnd(move.is_needed, b.CreateICmpEQ(input.first, move.from)), move.to, input.first);
  }
}

}  // namespace nnc::codegen
