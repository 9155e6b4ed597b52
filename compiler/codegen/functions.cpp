#include "compiler/codegen/functions.h"

#include <bit>
#include <map>

#include "compiler/codegen/elementwise.h"
#include "ir/target.h"

namespace nnc::codegen {
namespace {

using llvm::Value;

class FunctionEmitter {
 public:
  FunctionEmitter(const loop::Function& source, llvm::Function* function, const std::vector<llvm::Function*>& kernels,
                  Value* constants)
      : source_(source),
        function_(function),
        kernels_(kernels),
        constants_(constants),
        b_(llvm::BasicBlock::Create(function->getContext(), "", function)),
        regs_(source.types.size()) {
    for (int integer = 0; integer < source.integers; ++integer)
      vars_[integer] = function->getArg(source.pointers + integer);
    if (source.scratch_bytes > 0) {
      scratch_ = b_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), source.scratch_bytes));
      scratch_->setAlignment(llvm::Align(cache_line));
    }
  }

  void run() {
    emit(source_.body);
    b_.CreateRetVoid();
  }

 private:
  Value*& at(loop::Reg reg) { return regs_[static_cast<size_t>(reg)]; }

  void emit(const loop::Block& block) {
    for (const loop::Instruction& instruction : block) {
      std::vector<Value*> operands;
      for (loop::Reg operand : instruction.operands) operands.push_back(at(operand));
      llvm::FixedVectorType* type = instruction.result ? type_of(source_[*instruction.result]) : nullptr;
      Value* result =
          std::visit([&](const auto& what) -> Value* { return emit(what, operands, type); }, instruction.what);
      if (instruction.result) at(*instruction.result) = result;
    }
  }

  llvm::FixedVectorType* type_of(const loop::Type& type) {
    const std::array<llvm::Type*, 4> elements{b_.getInt1Ty(), b_.getInt32Ty(), b_.getFloatTy(), b_.getDoubleTy()};
    return llvm::FixedVectorType::get(elements[static_cast<size_t>(type.element)], type.lanes);
  }

  llvm::Type* type_of(Storage storage) {
    if (storage == Storage::F32) return b_.getFloatTy();
    return storage == Storage::F64 ? b_.getDoubleTy() : b_.getIntNTy(8 * byte_size(storage));
  }

  static unsigned lanes_of(llvm::Type* type) { return llvm::cast<llvm::FixedVectorType>(type)->getNumElements(); }

  Value* integer(const Affine& affine) {
    Value* sum = b_.getInt64(affine.constant);
    for (const auto& [var, coefficient] : affine.terms) {
      Value* term = coefficient == 1 ? vars_.at(var) : b_.CreateNSWMul(vars_.at(var), b_.getInt64(coefficient));
      sum = sum == b_.getInt64(0) ? term : b_.CreateNSWAdd(sum, term);
    }
    return sum;
  }

  Value* offset(Value* pointer, Value* bytes) {
    return bytes == b_.getInt64(0) ? pointer : b_.CreatePtrAdd(pointer, bytes);
  }

  /// Addresses that differ by a constant share their base, so a tile needs few registers for them.
  Value* base_of(int pointer, Affine variable_part) {
    variable_part.constant = 0;
    Value*& base = bases_[{pointer, variable_part}];
    if (!base)
      base = offset(pointer == loop::Address::scratch ? static_cast<Value*>(scratch_) : function_->getArg(pointer),
                    integer(variable_part));
    return base;
  }

  Value* ramp(llvm::Type* element, unsigned lanes, int64_t step) {
    std::vector<llvm::Constant*> steps;
    for (unsigned lane = 0; lane < lanes; ++lane) steps.push_back(llvm::ConstantInt::getSigned(element, lane * step));
    return llvm::ConstantVector::get(steps);
  }

  Value* mask(unsigned lanes, int valid) {
    return b_.CreateICmpSLT(ramp(b_.getInt32Ty(), lanes, 1), b_.CreateVectorSplat(lanes, b_.getInt32(valid)));
  }

  [[nodiscard]] bool has_row_for_each_lane(const loop::Address& address) const {
    return address.row && source_[*address.row].lanes > 1;
  }

  Value* lane_pointer(const loop::Address& address, int lane) {
    Value* pointer = base_of(address.pointer, address.bytes);
    if (address.row) {
      Value* row = b_.CreateExtractElement(at(*address.row), has_row_for_each_lane(address) ? lane : 0);
      pointer = offset(pointer, b_.CreateMul(b_.CreateSExt(row, b_.getInt64Ty()), b_.getInt64(address.row_bytes)));
    }
    return offset(pointer, b_.getInt64(address.bytes.constant + lane * address.lane_bytes));
  }

  [[nodiscard]] bool is_contiguous(const loop::Address& address, unsigned lanes) const {
    return lanes == 1 || (address.lane_bytes == byte_size(address.storage) && !has_row_for_each_lane(address));
  }

  Value* load(const loop::Address& address, unsigned lanes) {
    llvm::Type* element = type_of(address.storage);
    auto* type = llvm::FixedVectorType::get(element, lanes);
    const llvm::Align any;
    if (is_contiguous(address, lanes)) {
      if (address.valid_lanes == lanes) return b_.CreateAlignedLoad(type, lane_pointer(address, 0), any);
      return b_.CreateMaskedLoad(type, lane_pointer(address, 0), any, mask(lanes, address.valid_lanes),
                                 llvm::Constant::getNullValue(type));
    }
    if (address.lane_bytes == 0 && !has_row_for_each_lane(address))
      return b_.CreateVectorSplat(lanes, b_.CreateAlignedLoad(element, lane_pointer(address, 0), any));

    const int64_t step = address.lane_bytes / byte_size(address.storage);
    if (std::abs(step) <= loop::longest_near_step && !has_row_for_each_lane(address)) {
      const auto reach = static_cast<int>((address.valid_lanes - 1) * std::abs(step));
      loop::Address span = address;
      span.bytes += step < 0 ? -reach * byte_size(address.storage) : 0;
      span.lane_bytes = byte_size(address.storage);
      span.valid_lanes = reach + 1;
      std::vector<int> picks(lanes);
      for (int lane = 0; lane < address.valid_lanes; ++lane)
        picks[lane] = static_cast<int>((step < 0 ? reach : 0) + lane * step);
      return b_.CreateShuffleVector(load(span, std::max(lanes, std::bit_ceil<unsigned>(reach + 1))), picks);
    }

    Value* vector = llvm::Constant::getNullValue(type);
    for (int lane = 0; lane < address.valid_lanes; ++lane)
      vector = b_.CreateInsertElement(vector, b_.CreateAlignedLoad(element, lane_pointer(address, lane), any), lane);
    return vector;
  }

  Value* emit(const loop::Load& instruction, llvm::ArrayRef<Value*>, llvm::FixedVectorType* type) {
    const Storage storage = instruction.address.storage;
    const bool is_signed = storage != Storage::U8 && storage != Storage::U16 && storage != Storage::U32;
    return emit_conversion(b_, load(instruction.address, lanes_of(type)), type, is_signed);
  }

  Value* emit(const loop::Store& store, llvm::ArrayRef<Value*> operands, llvm::Type*) {
    const loop::Address& address = store.address;
    const unsigned lanes = lanes_of(operands[0]->getType());
    Value* value = emit_conversion(b_, operands[0], llvm::FixedVectorType::get(type_of(address.storage), lanes));
    const auto plus = [&](Value* old, Value* more) {
      return emit_elementwise(b_, op::Elementwise::Add, {old, more}, old->getType());
    };
    const llvm::Align any;
    if (is_contiguous(address, lanes)) {
      if (store.accumulates) value = plus(load(address, lanes), value);
      if (address.valid_lanes == lanes) return b_.CreateAlignedStore(value, lane_pointer(address, 0), any);
      return b_.CreateMaskedStore(value, lane_pointer(address, 0), any, mask(lanes, address.valid_lanes));
    }
    for (int lane = 0; lane < address.valid_lanes; ++lane) {
      Value* pointer = lane_pointer(address, lane);
      Value* element = b_.CreateExtractElement(value, lane);
      b_.CreateAlignedStore(
          store.accumulates ? plus(b_.CreateAlignedLoad(element->getType(), pointer, any), element) : element, pointer,
          any);
    }
    return nullptr;
  }

  Value* emit(const loop::Prefetch& prefetch, llvm::ArrayRef<Value*>, llvm::Type*) {
    // Into every level of the cache but the first, as data.
    return b_.CreateIntrinsic(
        llvm::Intrinsic::prefetch, {b_.getPtrTy()},
        {lane_pointer(prefetch.address, 0), b_.getInt32(prefetch.writes ? 1 : 0), b_.getInt32(2), b_.getInt32(1)});
  }

  static Value* emit(const loop::Constant& constant, llvm::ArrayRef<Value*>, llvm::Type* type) {
    const auto value = std::bit_cast<double>(constant.double_bits);
    if (type->isFPOrFPVectorTy()) return llvm::ConstantFP::get(type, value);
    return type->isIntOrIntVectorTy(1) ? llvm::ConstantInt::getBool(type, value != 0)
                                       : llvm::ConstantInt::getSigned(type, static_cast<int64_t>(value));
  }

  Value* emit(const loop::Ramp& index, llvm::ArrayRef<Value*>, llvm::Type* type) {
    Value* first = b_.CreateVectorSplat(lanes_of(type), b_.CreateTrunc(integer(index.first), b_.getInt32Ty()));
    return index.step == 0 ? first : b_.CreateAdd(first, ramp(b_.getInt32Ty(), lanes_of(type), index.step));
  }

  Value* emit(op::Elementwise kind, llvm::ArrayRef<Value*> operands, llvm::Type* type) {
    return emit_elementwise(b_, kind, operands, type);
  }
  Value* emit(loop::Intrinsic kind, llvm::ArrayRef<Value*> operands, llvm::Type* type) {
    return emit_intrinsic(b_, kind, operands, type);
  }
  Value* emit(const loop::Shuffle& shuffle, llvm::ArrayRef<Value*> operands, llvm::Type*) {
    return b_.CreateShuffleVector(operands[0], operands[1], shuffle.lanes);
  }

  Value* emit(const loop::Divide& divide, llvm::ArrayRef<Value*>, llvm::Type*) {
    Value* quotient = b_.CreateUDiv(integer(divide.value), b_.getInt64(divide.divisor));
    return vars_[divide.var] = divide.modulus == 0 ? quotient : b_.CreateURem(quotient, b_.getInt64(divide.modulus));
  }

  Value* emit(const loop::For& loop, llvm::ArrayRef<Value*> initial, llvm::Type*) {
    Value* begin = integer(loop.begin);
    Value* end = integer(loop.end);
    llvm::BasicBlock* before = b_.GetInsertBlock();
    auto* body = llvm::BasicBlock::Create(b_.getContext(), "", function_);
    auto* after = llvm::BasicBlock::Create(b_.getContext());
    const bool may_be_empty = !loop.begin.terms.empty() || !loop.end.terms.empty();
    if (may_be_empty) {
      b_.CreateCondBr(b_.CreateICmpSLT(begin, end), body, after);
    } else {
      b_.CreateBr(body);
    }

    b_.SetInsertPoint(body);
    const auto phi = [&](Value* first) {
      llvm::PHINode* node = b_.CreatePHI(first->getType(), 2);
      node->addIncoming(first, before);
      return node;
    };
    llvm::PHINode* index = phi(begin);
    vars_[loop.var] = index;
    for (size_t sum = 0; sum < initial.size(); ++sum) at(loop.accumulators[sum]) = phi(initial[sum]);
    const auto outer_bases = bases_;
    emit(loop.body);
    bases_ = outer_bases;

    Value* next = b_.CreateNSWAdd(index, b_.getInt64(1));
    index->addIncoming(next, b_.GetInsertBlock());
    // Only a loop over parallel axes can be empty, and it has no accumulators.
    std::vector<Value*> last;
    for (loop::Reg sum : loop.next) last.push_back(at(sum));
    for (size_t sum = 0; sum < last.size(); ++sum)
      llvm::cast<llvm::PHINode>(std::exchange(at(loop.accumulators[sum]), last[sum]))
          ->addIncoming(last[sum], b_.GetInsertBlock());
    b_.CreateCondBr(b_.CreateICmpNE(next, end), body, after);
    after->insertInto(function_);
    b_.SetInsertPoint(after);
    return nullptr;
  }

  Value* emit(const loop::Call& call, llvm::ArrayRef<Value*>, llvm::Type*) {
    using enum loop::Pointer::Base;
    std::vector<Value*> args;
    for (const loop::Pointer& pointer : call.pointers) {
      Value* base = pointer.base == Constants ? constants_ : function_->getArg(0);
      if (pointer.base == Field) base = b_.CreateLoad(b_.getPtrTy(), offset(base, b_.getInt64(pointer.slot)));
      args.push_back(offset(base, integer(pointer.bytes)));
    }
    for (const Affine& value : call.integers) args.push_back(integer(value));
    return b_.CreateCall(kernels_[call.function], args);
  }

  const loop::Function& source_;
  llvm::Function* function_;
  const std::vector<llvm::Function*>& kernels_;
  Value* constants_;
  llvm::IRBuilder<> b_;
  llvm::AllocaInst* scratch_ = nullptr;
  std::vector<Value*> regs_;
  std::map<Var, Value*> vars_;
  std::map<std::pair<int, Affine>, Value*> bases_;
};

}  // namespace

llvm::GlobalVariable* add_bytes(llvm::Module& module, llvm::StringRef bytes, llvm::StringRef name) {
  llvm::Constant* data = llvm::ConstantDataArray::getString(module.getContext(), bytes, false);
  auto* global = new llvm::GlobalVariable(module, data->getType(), true, llvm::GlobalValue::PrivateLinkage, data, name);
  global->setAlignment(llvm::Align(cache_line));
  return global;
}

std::vector<llvm::Function*> add_functions(llvm::Module& module, const loop::Program& program) {
  llvm::IRBuilder<> types(module.getContext());
  Value* constants = program.constants.empty() ? nullptr : add_bytes(module, program.constants, "constants");
  std::vector<llvm::Function*> kernels;
  const auto add = [&](const std::string& name, const loop::Function& source) {
    std::vector<llvm::Type*> parameters(source.pointers, types.getPtrTy());
    parameters.resize(source.pointers + source.integers, types.getInt64Ty());
    auto* function = llvm::Function::Create(llvm::FunctionType::get(types.getVoidTy(), parameters, false),
                                            llvm::Function::InternalLinkage, name, module);
    function->setDoesNotThrow();
    FunctionEmitter(source, function, kernels, constants).run();
    return function;
  };
  for (const auto& [name, function] : program.kernels) kernels.push_back(add(name, function));
  std::vector<llvm::Function*> phases;
  for (const loop::Function& phase : program.phases)
    phases.push_back(add("phase" + std::to_string(phases.size() + 1), phase));
  return phases;
}

}  // namespace nnc::codegen
