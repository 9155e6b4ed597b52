// The C functions of a compiled model. They check and pass the caller's rows; the work is that of the JIT's phases.
#include <algorithm>
#include <map>

#include "compiler/codegen/functions.h"
#include "compiler/codegen/machine.h"
#include "compiler/codegen/standalone/overlap.h"
#include "compiler/codegen/standalone/processor.h"
#include "ir/caller.h"

namespace nnc::codegen {
namespace {

using llvm::Value;
using Values = std::vector<Value*>;

constexpr int diverged = 2;  // the status of a training step whose loss is not finite

class LibraryEmitter {
 public:
  LibraryEmitter(llvm::Module& module, const loop::Library& library, int64_t fewest_batched, const Cpu& cpu)
      : module_(module), library_(library), fewest_batched_(fewest_batched), cpu_(cpu), b_(module.getContext()) {}

  void run() {
    start("size", b_.getInt64Ty(), 0);
    b_.CreateRet(b_.getInt64(library_.arena_bytes));
    init();
    predict();
    predict_batch();
    if (library_.train) train();
  }

 private:
  /// Begins a function of the model and `pointers` - 1 more, then `rest`. Returns its arguments after the model.
  Values start(const std::string& name, llvm::Type* result, size_t pointers, llvm::ArrayRef<llvm::Type*> rest = {}) {
    std::vector<llvm::Type*> types(pointers, b_.getPtrTy());
    types.insert(types.end(), rest.begin(), rest.end());
    function_ = llvm::Function::Create(llvm::FunctionType::get(result, types, false), llvm::Function::ExternalLinkage,
                                       library_.name + "_" + name, module_);
    function_->setDoesNotThrow();
    b_.SetInsertPoint(new_block());
    Values args;
    for (size_t arg = 1; arg < types.size(); ++arg) args.push_back(function_->getArg(arg));
    return args;
  }

  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(b_.getContext(), "", function_); }
  Value* at(int64_t offset) { return b_.CreatePtrAdd(function_->getArg(0), b_.getInt64(offset)); }
  Value* advanced(Value* pointer, Value* count, int64_t bytes) {
    return b_.CreatePtrAdd(pointer, b_.CreateMul(count, b_.getInt64(bytes)));
  }

  llvm::BasicBlock* refusal(int status = 1) {
    llvm::BasicBlock* block = new_block();
    llvm::IRBuilder<>(block).CreateRet(b_.getInt32(status));
    return block;
  }

  void loop(Value* begin, Value* end, int64_t step, const std::function<void(Value*)>& body) {
    llvm::BasicBlock* before = b_.GetInsertBlock();
    llvm::BasicBlock* head = new_block();
    llvm::BasicBlock* inside = new_block();
    llvm::BasicBlock* after = new_block();
    b_.CreateBr(head);
    b_.SetInsertPoint(head);
    llvm::PHINode* index = b_.CreatePHI(b_.getInt64Ty(), 2);
    index->addIncoming(begin, before);
    b_.CreateCondBr(b_.CreateICmpULT(index, end), inside, after);
    b_.SetInsertPoint(inside);
    body(index);
    index->addIncoming(b_.CreateAdd(index, b_.getInt64(step)), b_.GetInsertBlock());
    b_.CreateBr(head);
    b_.SetInsertPoint(after);
  }

  [[nodiscard]] int64_t row_bytes(const loop::Argument& argument) const {
    return element_count(argument.type.shape) * byte_size(library_.storage_of(argument));
  }

  void init() {
    start("init", b_.getInt32Ty(), 1);
    llvm::BasicBlock* supported = new_block();
    emit_feature_check(b_, cpu_, supported, refusal());
    b_.SetInsertPoint(supported);
    b_.CreateMemSet(at(0), b_.getInt8(0), library_.arena_bytes, {});
    for (const auto& [offset, bytes] : library_.initial)
      b_.CreateMemCpy(at(offset), {}, add_bytes(module_, bytes, "initial"), {}, bytes.size());
    b_.CreateRet(b_.getInt32(0));
  }

  /// Runs `count` examples from the caller's row `first`. Their draws are those from `place` on.
  void run(const loop::Entry& entry, const std::vector<loop::Argument>& fields, const Values& rows, Value* first,
           Value* count, Value* place) {
    for (size_t field = 0; field < fields.size(); ++field)
      if (const loop::Export* slot = entry.program.find(fields[field].tensor))
        b_.CreateStore(advanced(rows[field], first, row_bytes(fields[field])), at(slot->offset));
    for (const auto& [name, value] : {std::pair{caller::count, count}, {caller::first_place, place}})
      if (const loop::Export* slot = entry.program.find(name))
        b_.CreateStore(b_.CreateTrunc(value, b_.getInt32Ty()), at(slot->offset));
    auto [phases, is_new] = phases_.try_emplace(&entry);
    if (is_new) phases->second = add_functions(module_, entry.program);
    for (llvm::Function* phase : phases->second) b_.CreateCall(phase, {at(0), b_.getInt64(0)});
  }

  /// One example's result, from its padded rows to the caller's dense ones.
  void copy_rows(const loop::Export& result, size_t dim, Value* from, Value* to) {
    const int64_t element = byte_size(*result.storage);
    const int64_t below = element_count(
        {result.shape.begin() + static_cast<int64_t>(std::min(dim + 1, result.shape.size())), result.shape.end()});
    if (const bool is_scalar = dim == result.shape.size(); is_scalar || (below == 1 && result.strides[dim] == 1)) {
      b_.CreateMemCpy(to, {}, from, {}, (is_scalar ? 1 : result.shape[dim]) * element);
      return;
    }
    if (result.shape[dim] == 1) return copy_rows(result, dim + 1, from, to);
    loop(b_.getInt64(0), b_.getInt64(result.shape[dim]), 1, [&](Value* index) {
      copy_rows(result, dim + 1, advanced(from, index, result.strides[dim] * element),
                advanced(to, index, below * element));
    });
  }

  /// Gives the place of the first of `count` examples that no call has drawn for.
  Value* take_places(Value* count) {
    if (!library_.examples_drawn) return b_.getInt32(0);
    Value* drawn = b_.CreateLoad(b_.getInt32Ty(), at(*library_.examples_drawn));
    b_.CreateStore(b_.CreateAdd(drawn, b_.CreateTrunc(count, b_.getInt32Ty())), at(*library_.examples_drawn));
    return drawn;
  }

  /// These rows' outputs are written after their inputs are read, so the two may share memory.
  void predict_rows(const loop::Entry& entry, const Values& args, Value* first, Value* count) {
    run(entry, library_.inputs, args, first, count, take_places(count));
    const auto copy_example = [&](Value* example) {
      for (size_t output = 0; output < library_.outputs.size(); ++output) {
        const loop::Argument& argument = library_.outputs[output];
        const loop::Export& result = *entry.program.find(argument.tensor);
        const size_t batch_dims = result.shape.size() - argument.type.shape.size();
        Value* from = at(result.offset);
        if (batch_dims > 0) {
          Value* members = b_.getInt64(result.shape[1]);
          from = advanced(from, b_.CreateUDiv(example, members), result.strides[0] * byte_size(*result.storage));
          from = advanced(from, b_.CreateURem(example, members), result.strides[1] * byte_size(*result.storage));
        }
        copy_rows(result, batch_dims, from,
                  advanced(args[library_.inputs.size() + output], b_.CreateAdd(first, example), row_bytes(argument)));
      }
    };
    if (entry.batch == 1) {
      copy_example(b_.getInt64(0));
    } else {
      loop(b_.getInt64(0), count, 1, copy_example);
    }
  }

  [[nodiscard]] size_t predict_pointers() const { return 1 + library_.inputs.size() + library_.outputs.size(); }

  void require_classes(const Values& args, Value* count, llvm::BasicBlock* refuse) {
    for (size_t input = 0; input < library_.inputs.size(); ++input) {
      // An input that no output uses may be null.
      if (library_.inputs[input].classes > 0)
        require_sound(library_.inputs[input], args[input],
                      b_.CreateSelect(b_.CreateIsNull(args[input]), b_.getInt64(0), count), refuse);
    }
  }

  void predict() {
    const Values args = start("predict", b_.getInt32Ty(), predict_pointers());
    require_classes(args, b_.getInt64(1), refusal());
    emit_in_own_float_mode(b_, cpu_, [&] { predict_rows(library_.predict_one, args, b_.getInt64(0), b_.getInt64(1)); });
    b_.CreateRet(b_.getInt32(0));
  }

  void make_room_for_outputs(Values& args, Value* count, llvm::BasicBlock* refuse) {
    std::vector<Rows> inputs;
    std::vector<Rows> outputs;
    for (const loop::Argument& input : library_.inputs) {
      const bool is_read = library_.predict_one.program.find(input.tensor) != nullptr;
      inputs.push_back({is_read ? args[inputs.size()] : llvm::ConstantPointerNull::get(b_.getPtrTy()),
                        is_read ? row_bytes(input) : 0});
    }
    for (const loop::Argument& output : library_.outputs)
      outputs.push_back({args[inputs.size() + outputs.size()], row_bytes(output)});
    emit_room_for_outputs(b_, inputs, outputs, count, refuse);
    std::ranges::transform(inputs, args.begin(), &Rows::first);
  }

  /// Whole batches, and a short one if that beats taking its examples one by one. Gives how many that makes.
  Value* predict_batches(const loop::Entry& entry, const Values& args, Value* count) {
    Value* batch = b_.getInt64(entry.batch);
    Value* rest = b_.CreateURem(count, batch);
    Value* batched =
        b_.CreateSelect(b_.CreateICmpULT(rest, b_.getInt64(fewest_batched_)), b_.CreateSub(count, rest), count);
    loop(b_.getInt64(0), batched, entry.batch, [&](Value* first) {
      predict_rows(entry, args, first,
                   b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, b_.CreateSub(batched, first), batch));
    });
    return batched;
  }

  void predict_batch() {
    Values args = start("predict_batch", b_.getInt32Ty(), predict_pointers(), {b_.getInt64Ty()});
    Value* count = args.back();
    llvm::BasicBlock* refuse = refusal();
    require_classes(args, count, refuse);
    make_room_for_outputs(args, count, refuse);
    emit_in_own_float_mode(b_, cpu_, [&] {
      Value* batched = library_.predict_many ? predict_batches(*library_.predict_many, args, count) : b_.getInt64(0);
      loop(batched, count, 1, [&](Value* row) { predict_rows(library_.predict_one, args, row, b_.getInt64(1)); });
    });
    b_.CreateRet(b_.getInt32(0));
  }

  /// By their bits, so that the caller's floating-point flags are not touched.
  void require_sound(const loop::Argument& field, Value* rows, Value* count, llvm::BasicBlock* refuse) {
    const Storage storage = library_.storage_of(field);
    if (field.type.dtype != DType::Float && field.classes == 0) return;
    // Less its sign, a float is infinity's bits or, if NaN, more. Read as unsigned, a negative class is too large.
    const uint64_t infinity = storage == Storage::F64 ? 0x7ff0000000000000 : 0x7f800000;
    const uint64_t mask = field.classes > 0 ? 0xffffffff : infinity | (infinity - 1);
    const uint64_t limit = field.classes > 0 ? field.classes : infinity;
    const auto unsound = field.may_be_nan && field.classes == 0 ? llvm::CmpInst::ICMP_EQ : llvm::CmpInst::ICMP_UGE;
    const auto require_lanes = [&](unsigned lanes, Value* index) {
      auto* type = llvm::FixedVectorType::get(b_.getIntNTy(8 * byte_size(storage)), lanes);
      Value* bits =
          b_.CreateAnd(b_.CreateAlignedLoad(type, advanced(rows, index, byte_size(storage)), llvm::Align()), mask);
      llvm::BasicBlock* sound = new_block();
      b_.CreateCondBr(b_.CreateOrReduce(b_.CreateICmp(unsound, bits, llvm::ConstantInt::get(type, limit))), refuse,
                      sound);
      b_.SetInsertPoint(sound);
    };
    const int lanes = cpu_.target.vector_bytes / byte_size(storage);
    Value* elements = b_.CreateMul(count, b_.getInt64(element_count(field.type.shape)));
    Value* in_vectors = b_.CreateAnd(elements, -lanes);
    loop(b_.getInt64(0), in_vectors, lanes, [&](Value* index) { require_lanes(lanes, index); });
    loop(in_vectors, elements, 1, [&](Value* index) { require_lanes(1, index); });
  }

  void train() {
    const loop::Entry& entry = *library_.train;
    const std::vector<loop::Argument>& fields = library_.training_fields;
    const Values args = start("train", b_.getInt32Ty(), 1 + fields.size(), {b_.getInt64Ty(), b_.getPtrTy()});
    Value* count = args[fields.size()];

    llvm::BasicBlock* refuse = refusal();
    llvm::BasicBlock* fits = new_block();
    b_.CreateCondBr(b_.CreateICmpULT(b_.CreateSub(count, b_.getInt64(1)), b_.getInt64(entry.batch)), fits, refuse);
    b_.SetInsertPoint(fits);
    for (size_t field = 0; field < fields.size(); ++field)
      if (entry.program.find(fields[field].tensor)) require_sound(fields[field], args[field], count, refuse);

    emit_in_own_float_mode(b_, cpu_, [&] { run(entry, fields, args, b_.getInt64(0), count, b_.getInt32(0)); });
    if (const loop::Export* step = entry.program.find(caller::counter("step"))) {
      Value* taken = b_.CreateLoad(b_.getInt32Ty(), at(step->offset));
      b_.CreateStore(b_.CreateBinaryIntrinsic(llvm::Intrinsic::sadd_sat, taken, b_.getInt32(1)), at(step->offset));
    }
    Value* loss = at(entry.program.find(library_.loss)->offset);
    llvm::BasicBlock* report = new_block();
    llvm::BasicBlock* done = new_block();
    b_.CreateCondBr(b_.CreateIsNull(args.back()), done, report);
    b_.SetInsertPoint(report);
    b_.CreateMemCpy(args.back(), {}, loss, {}, byte_size(library_.floats));
    b_.CreateBr(done);
    b_.SetInsertPoint(done);
    require_sound({.type = {DType::Float}}, loss, b_.getInt64(1), refusal(diverged));
    b_.CreateRet(b_.getInt32(0));
  }

  llvm::Module& module_;
  const loop::Library& library_;
  int64_t fewest_batched_;
  const Cpu& cpu_;
  llvm::IRBuilder<> b_;
  llvm::Function* function_ = nullptr;
  std::map<const loop::Entry*, std::vector<llvm::Function*>> phases_;
};

}  // namespace

std::string emit_library(const loop::Library& library, int64_t fewest_batched, const Cpu& cpu) {
  return emit_module(cpu, Emission::Object,
                     [&](llvm::Module& module) { LibraryEmitter(module, library, fewest_batched, cpu).run(); });
}

}  // namespace nnc::codegen
