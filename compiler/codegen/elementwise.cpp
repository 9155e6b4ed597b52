#include "compiler/codegen/elementwise.h"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/codegen/math/transcendentals.h"

namespace nnc::codegen {
namespace {

using llvm::Value;

/// The select is one instruction, which gives `b` if either is NaN. A constant `a` folds the rest away.
Floats extreme(Floats a, Floats b, bool is_max) {
  if (llvm::isa<llvm::Constant>(b.value)) std::swap(a, b);
  return b.unless(is_max ? a > b : a < b, a).unless(a.is_nan(), a);
}

Value* float_operation(op::Elementwise kind, Floats x, Floats y) {
  using enum op::Elementwise;
  llvm::IRBuilder<>& b = *x.builder;
  switch (kind) {
    case Neg: return (-x).value;
    case Abs: return abs(x).value;
    case Sign: return x.unless(x > 0.0, 1.0).unless(x < 0.0, -1.0).value;
    case Floor: return x.apply(llvm::Intrinsic::floor).value;
    case Sqrt: return x.apply(llvm::Intrinsic::sqrt).value;
    case Exp: return exp(x).value;
    case Expm1: return expm1(x).value;
    case Log: return log(x).value;
    case Log1p: return log1p(x).value;
    case Sin: return sin(x).value;
    case Cos: return cos(x).value;
    case Tanh: return tanh(x).value;
    case Sigmoid: return sigmoid(x).value;
    case Erf: return erf(x).value;
    case Add: return (x + y).value;
    case Sub: return (x - y).value;
    case Mul: return (x * y).value;
    case Div: return (x / y).value;
    case Max: return extreme(x, y, true).value;
    case Min: return extreme(x, y, false).value;
    case Mod: return modulo(x, y).value;
    case Pow: return pow(x, y).value;
    case Scale: return (x * y).unless(x.equals(0.0), 0.0).value;
    case Less: return x < y;
    case LessEqual: return b.CreateFCmpOLE(x.value, y.value);
    case Equal: return x.equals(y);
    case NotEqual: return b.CreateFCmpUNE(x.value, y.value);
    default: throw std::logic_error("not an operation on floats");
  }
}

/// As `op::hash`.
Value* hash(llvm::IRBuilder<>& b, Value* key, Value* counter) {
  const auto number = [&](uint32_t value) { return llvm::ConstantInt::get(key->getType(), value); };
  const auto fold = [&](Value* bits, int shift) { return b.CreateXor(bits, b.CreateLShr(bits, shift)); };
  Value* bits = b.CreateXor(key, b.CreateAdd(b.CreateMul(counter, number(0x9e3779b9)), number(0x7f4a7c15)));
  bits = b.CreateMul(fold(bits, 16), number(0x85ebca6b));
  return fold(b.CreateMul(b.CreateAdd(fold(bits, 13), key), number(0xc2b2ae35)), 16);
}

/// Rounds down, and gives 0 for a divisor of 0. A double holds any quotient of ints closely enough, and never traps.
Value* floor_divide(llvm::IRBuilder<>& b, Value* x, Value* y, bool wants_remainder) {
  using namespace llvm::PatternMatch;
  if (const llvm::APInt* divisor = nullptr; match(y, m_Power2(divisor)) && !divisor->isNegative())
    return wants_remainder ? b.CreateAnd(x, divisor->getZExtValue() - 1) : b.CreateAShr(x, divisor->logBase2());
  llvm::Type* doubles = x->getType()->getWithNewType(b.getDoubleTy());
  const Floats exact =
      (Floats{&b, b.CreateSIToFP(x, doubles)} / b.CreateSIToFP(y, doubles)).apply(llvm::Intrinsic::floor);
  Value* quotient = b.CreateFPToSI(exact.value, x->getType());
  quotient = b.CreateSelect(b.CreateICmpEQ(y, llvm::Constant::getAllOnesValue(y->getType())), b.CreateNeg(x), quotient);
  return b.CreateSelect(b.CreateIsNull(y), y, wants_remainder ? b.CreateSub(x, b.CreateMul(quotient, y)) : quotient);
}

Value* int_operation(llvm::IRBuilder<>& b, op::Elementwise kind, Value* x, Value* y) {
  using enum op::Elementwise;
  const bool is_signed = !x->getType()->isIntOrIntVectorTy(1);
  switch (kind) {
    case Neg: return b.CreateNeg(x);
    case Abs: return b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse());
    case Sign: return b.CreateOr(b.CreateAShr(x, 31), b.CreateZExt(b.CreateIsNotNull(x), x->getType()));
    case Not: return b.CreateNot(x);
    case Add: return b.CreateAdd(x, y);
    case Sub: return b.CreateSub(x, y);
    case Mul: return b.CreateMul(x, y);
    case Max: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, y);
    case Min: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, y);
    case FloorDiv: return floor_divide(b, x, y, false);
    case Mod: return floor_divide(b, x, y, true);
    case Hash: return hash(b, x, y);
    case Less: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case LessEqual: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case Equal: return b.CreateICmpEQ(x, y);
    case NotEqual: return b.CreateICmpNE(x, y);
    case And: return b.CreateAnd(x, y);
    case Or: return b.CreateOr(x, y);
    default: throw std::logic_error("not an operation on ints");
  }
}

/// The bits of a float32 whose upper half is its nearest bfloat16, ties to even.
Value* round_to_bf16(Floats x) {
  llvm::IRBuilder<>& b = *x.builder;
  Value* odd = b.CreateAnd(b.CreateLShr(x.bits(), 16), 1);
  Value* rounded = b.CreateAdd(b.CreateAdd(x.bits(), odd), llvm::ConstantInt::get(x.bits_type(), 0x7fff));
  return b.CreateSelect(x.is_nan(), x(not_a_number).bits(), rounded);
}

}  // namespace

Value* emit_conversion(llvm::IRBuilder<>& builder, Value* value, llvm::Type* result, bool is_signed) {
  llvm::Type* type = value->getType();
  if (type == result) return value;
  if (result->isIntOrIntVectorTy(1))
    return type->isFPOrFPVectorTy() ? builder.CreateFCmpUNE(value, llvm::Constant::getNullValue(type))
                                    : builder.CreateIsNotNull(value);
  if (type->isFPOrFPVectorTy() && result->isIntOrIntVectorTy()) {
    // LLVM's own saturating conversion goes lane by lane.
    const Floats x{&builder, value};
    Value* truncated = builder.CreateFPToSI(
        clamp(x.unless(x.is_nan(), 0.0), -0x1p31, x.is_double() ? 0x1p31 - 1 : 0x1p31 - 128).value, result);
    return builder.CreateSelect(x > 0x1p31 - (x.is_double() ? 1 : 128), llvm::ConstantInt::get(result, INT32_MAX),
                                truncated);
  }
  is_signed = is_signed && !type->isIntOrIntVectorTy(1);
  return builder.CreateCast(llvm::CastInst::getCastOpcode(value, is_signed, result, true), value, result);
}

Value* emit_elementwise(llvm::IRBuilder<>& builder, op::Elementwise kind, llvm::ArrayRef<Value*> operands,
                        llvm::Type* result) {
  using enum op::Elementwise;
  if (kind == Select) return builder.CreateSelect(operands[0], operands[1], operands[2]);
  if (kind == ToFloat || kind == ToInt || kind == ToBool) return emit_conversion(builder, operands[0], result);
  if (operands[0]->getType()->isFPOrFPVectorTy())
    return float_operation(kind, {&builder, operands.front()}, {&builder, operands.back()});
  return int_operation(builder, kind, operands.front(), operands.back());
}

Value* emit_intrinsic(llvm::IRBuilder<>& builder, loop::Intrinsic kind, llvm::ArrayRef<Value*> operands,
                      llvm::Type* result) {
  const Floats x{&builder, operands[0]};
  const auto upper_half = [&](Value* bits) { return builder.CreateAnd(bits, 0xffff0000); };
  switch (kind) {
    case loop::Intrinsic::MulAdd: return mul_add(x, operands[1], operands[2]).value;
    case loop::Intrinsic::Convert: return emit_conversion(builder, x.value, result);
    case loop::Intrinsic::RoundBf16: return x.from_bits(upper_half(round_to_bf16(x))).value;
    case loop::Intrinsic::PackBf16:
      return builder.CreateOr(builder.CreateLShr(round_to_bf16(x), 16), upper_half(round_to_bf16(x(operands[1]))));
    case loop::Intrinsic::DotBf16: break;
  }
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(result)->getNumElements();
  Floats sum = x(operands[2]);
  if (lanes == 16) {
    llvm::Type* pairs = llvm::FixedVectorType::get(builder.getBFloatTy(), 2 * lanes);
    return builder.CreateIntrinsic(
        result, llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512,
        {sum.value, builder.CreateBitCast(operands[0], pairs), builder.CreateBitCast(operands[1], pairs)});
  }
  sum = mul_add(sum.from_bits(upper_half(operands[0])), sum.from_bits(upper_half(operands[1])), sum);
  return mul_add(sum.from_bits(builder.CreateShl(operands[0], 16)), sum.from_bits(builder.CreateShl(operands[1], 16)),
                 sum)
      .value;
}

}  // namespace nnc::codegen
