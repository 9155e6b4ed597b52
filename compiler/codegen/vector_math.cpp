#include "compiler/codegen/vector_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "compiler/codegen/polynomial.h"

namespace nnc::codegen {
namespace {

using llvm::Value;
using Real = long double;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr Real ln2 = std::numbers::ln2_v<Real>;

/// A vector of floats, with operators that emit code.
struct Floats {
  llvm::IRBuilder<>* builder;
  Value* value;

  [[nodiscard]] bool is_double() const { return value->getType()->getScalarType()->isDoubleTy(); }
  [[nodiscard]] int mantissa_bits() const { return is_double() ? 52 : 23; }
  [[nodiscard]] int exponent_bias() const { return is_double() ? 1023 : 127; }
  [[nodiscard]] llvm::Type* bits_type() const {
    return value->getType()->getWithNewType(builder->getIntNTy(is_double() ? 64 : 32));
  }

  Floats operator()(Value* other) const { return {builder, other}; }
  Floats operator()(double number) const { return {builder, llvm::ConstantFP::get(value->getType(), number)}; }
  Floats operator()(const Floats& other) const { return other; }

  [[nodiscard]] Value* bits() const { return builder->CreateBitCast(value, bits_type()); }
  [[nodiscard]] Floats from_bits(Value* bits) const { return (*this)(builder->CreateBitCast(bits, value->getType())); }
  [[nodiscard]] Floats as(llvm::Type* element) const {
    return (*this)(builder->CreateFPCast(value, value->getType()->getWithNewType(element)));
  }
  [[nodiscard]] Floats apply(llvm::Intrinsic::ID id) const { return (*this)(builder->CreateUnaryIntrinsic(id, value)); }
  [[nodiscard]] Value* is_nan() const { return builder->CreateFCmpUNO(value, value); }

  Floats operator-() const { return (*this)(builder->CreateFNeg(value)); }
  Floats operator+(const auto& other) const { return (*this)(builder->CreateFAdd(value, (*this)(other).value)); }
  Floats operator-(const auto& other) const { return (*this)(builder->CreateFSub(value, (*this)(other).value)); }
  Floats operator*(const auto& other) const { return (*this)(builder->CreateFMul(value, (*this)(other).value)); }
  Floats operator/(const auto& other) const { return (*this)(builder->CreateFDiv(value, (*this)(other).value)); }
  Value* operator<(const auto& other) const { return builder->CreateFCmpOLT(value, (*this)(other).value); }
  Value* operator>(const auto& other) const { return builder->CreateFCmpOGT(value, (*this)(other).value); }
  [[nodiscard]] Value* equals(const auto& other) const { return builder->CreateFCmpOEQ(value, (*this)(other).value); }

  /// This, except `other` where `test` holds.
  Floats unless(Value* test, const auto& other) const {
    return (*this)(builder->CreateSelect(test, (*this)(other).value, value));
  }
};

Floats mul_add(Floats a, const auto& b, const auto& c) {
  return a(
      a.builder->CreateIntrinsic(llvm::Intrinsic::fmuladd, {a.value->getType()}, {a.value, a(b).value, a(c).value}));
}

Floats abs(Floats x) { return x.apply(llvm::Intrinsic::fabs); }

/// NaN stays NaN.
Floats clamp(Floats x, double low, double high) {
  const Floats raised = x.unless(x(low) > x, low);
  return raised.unless(x(high) < raised, high);
}

Floats horner(Floats x, const std::vector<double>& coefficients) {
  Floats sum = x(coefficients.back());
  for (size_t term = coefficients.size() - 1; term-- > 0;) sum = mul_add(sum, x, coefficients[term]);
  return sum;
}

/// The C library's function on each lane, out of line. For float64's rarer functions, and huge angles.
Floats libm(std::string name, llvm::ArrayRef<Floats> args) {
  llvm::Module& module = *args[0].builder->GetInsertBlock()->getModule();
  auto* type = llvm::cast<llvm::FixedVectorType>(args[0].value->getType());
  const auto signature = [&](llvm::Type* each) {
    return llvm::FunctionType::get(each, std::vector(args.size(), each), false);
  };
  if (!args[0].is_double()) name += 'f';
  const std::string lanes_name = name + "_lanes" + std::to_string(type->getNumElements());
  llvm::Function* lanes = module.getFunction(lanes_name);
  if (!lanes) {
    lanes = llvm::Function::Create(signature(type), llvm::Function::InternalLinkage, lanes_name, module);
    lanes->setDoesNotThrow();
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", lanes));
    Value* result = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
      std::vector<Value*> scalars;
      for (llvm::Argument& arg : lanes->args()) scalars.push_back(builder.CreateExtractElement(&arg, lane));
      result = builder.CreateInsertElement(
          result, builder.CreateCall(module.getOrInsertFunction(name, signature(type->getElementType())), scalars),
          lane);
    }
    builder.CreateRet(result);
  }
  std::vector<Value*> values;
  for (const Floats& arg : args) values.push_back(arg.value);
  return args[0](args[0].builder->CreateCall(lanes, values));
}

/// The leading bits of a constant, so that its product with a small whole number is exact.
double leading_bits(Real value, int bits) {
  return static_cast<double>(std::ldexp(std::round(std::ldexp(value, bits)), -bits));
}

/// exp(x) = 2 * half_scale * (1 + rest). Half, so that the largest results do not overflow early.
struct Exponential {
  Floats half_scale, rest;
};

/// For results that are then squashed towards 1, so that `x` is small wherever its last bits matter, and is bounded.
enum class Argument : uint8_t { Any, Squashed };

Exponential exponential(Floats x, Argument argument = Argument::Any) {
  const auto tail = [](Real r) { return std::abs(r) < 1e-9L ? 0.5L : (std::expm1(r) - r) / (r * r); };
  static const std::vector<double> for_float = fit_polynomial(tail, -ln2 / 2, ln2 / 2, 4);
  static const std::vector<double> for_double = fit_polynomial(tail, -ln2 / 2, ln2 / 2, 10);

  if (argument == Argument::Any)
    x = clamp(x, static_cast<double>((1 - x.exponent_bias()) * ln2),
              static_cast<double>((x.exponent_bias() + 1.4L) * ln2));
  // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
  const double rounder = std::ldexp(1.5, x.mantissa_bits()) + x.exponent_bias() - 1;
  const Floats shifted = mul_add(x, std::numbers::log2e, rounder);
  const Floats n = shifted - rounder;
  const double ln2_high = leading_bits(ln2, x.is_double() ? 32 : 12);
  const Floats r = argument == Argument::Squashed
                       ? mul_add(n, -std::numbers::ln2, x)
                       : mul_add(n, static_cast<double>(ln2_high - ln2), mul_add(n, -ln2_high, x));
  return {x.from_bits(x.builder->CreateShl(shifted.bits(), x.mantissa_bits())),
          mul_add(r * r, horner(r, x.is_double() ? for_double : for_float), r)};
}

Floats exp(Floats x) {
  const auto [half_scale, rest] = exponential(x);
  return mul_add(rest, 2.0, 2.0) * half_scale;
}

Floats sigmoid(Floats x) {
  const auto [half_scale, rest] = exponential(-x);
  return x(0.5) / mul_add(half_scale, rest, half_scale + 0.5);
}

Floats half_expm1(Floats x, Argument argument = Argument::Any) {
  const auto [half_scale, rest] = exponential(x, argument);
  return mul_add(half_scale, rest, half_scale - 0.5);
}

Floats tanh(Floats x) {
  // Beyond 20 it is 1 in any precision, and infinity over infinity would not be.
  const Floats half = half_expm1(clamp(x, -20, 20) * 2.0, Argument::Squashed);
  return half / (half + 1.0);
}

Floats log(Floats x) {
  // With m = (1 + s) / (1 - s), log m = 2 atanh s.
  const auto tail = [](Real z) { return (2 * std::atanh(std::sqrt(z)) / std::sqrt(z) - 2) / z; };
  static const std::vector<double> for_float = fit_polynomial(tail, 0, 0.0295L, 2);
  static const std::vector<double> for_double = fit_polynomial(tail, 0, 0.0295L, 6);

  llvm::IRBuilder<>& b = *x.builder;
  Value* exponent = b.CreateAShr(b.CreateSub(x.bits(), x(std::numbers::sqrt2 / 2).bits()), x.mantissa_bits());
  const Floats m = x.from_bits(b.CreateSub(x.bits(), b.CreateShl(exponent, x.mantissa_bits())));
  const Floats s = (m - 1.0) / (m + 1.0);
  const Floats n =
      x(b.CreateSIToFP(b.CreateTrunc(exponent, exponent->getType()->getWithNewBitWidth(32)), x.value->getType()));
  const Floats finite =
      mul_add(n, std::numbers::ln2, mul_add(s * (s * s), horner(s * s, x.is_double() ? for_double : for_float), s + s));
  return x.unless(x < infinity, finite).unless(x < 0.0, not_a_number).unless(x.equals(0.0), -infinity);
}

Floats log1p(Floats x) {
  const Floats sum = x + 1.0;
  const Floats lost = (x - (sum - 1.0)) / sum;
  return log(sum) + lost.unless(lost.is_nan(), 0.0);
}

Floats erf(Floats x) {
  if (x.is_double()) return libm("erf", {x});
  // erf a = 1 - exp(-a R(a)), where R is smooth. Beyond 4 it is 1 in float32.
  static const std::vector<double> minus_r =
      fit_polynomial([](Real a) { return std::log(std::erfc(a)) / a; }, 0, 4.2L, 11);
  const Floats a = abs(x).unless(x(4.2) < abs(x), 4.2);
  const Floats size = half_expm1(a * horner(a, minus_r), Argument::Squashed) * 2.0;
  return x(x.builder->CreateCopySign(size.value, x.value));
}

Floats sine(Floats x, bool is_cosine) {
  constexpr Real pi = std::numbers::pi_v<Real>;
  const auto tail = [](Real z) { return (std::sin(std::sqrt(z)) / std::sqrt(z) - 1) / z; };
  static const std::vector<double> for_float = fit_polynomial(tail, 0, pi * pi / 4, 4);
  static const std::vector<double> for_double = fit_polynomial(tail, 0, pi * pi / 4, 8);

  // x = r + k pi, where k is whole for a sine and a half less for a cosine. It is reduced in float64.
  llvm::IRBuilder<>& b = *x.builder;
  const Floats wide = x.as(b.getDoubleTy());
  const double half = is_cosine ? 0.5 : 0;
  const Floats shifted = mul_add(wide, std::numbers::inv_pi, half) + 0x1.8p52;
  const Floats k = shifted - 0x1.8p52 - half;
  const double pi_high = leading_bits(pi, 24);
  constexpr double pi_low = 1.2246467991473532e-16;  // what the nearest double lacks
  const Floats reduced = mul_add(k, -pi_low, mul_add(k, pi_high - std::numbers::pi, mul_add(k, -pi_high, wide)));
  Value* flipped = b.CreateXor(reduced.bits(), b.CreateShl(shifted.bits(), 63));
  const Floats r = wide.from_bits(flipped).as(x.value->getType()->getScalarType());
  const Floats near = clamp(mul_add(r * (r * r), horner(r * r, x.is_double() ? for_double : for_float), r), -1, 1);

  llvm::BasicBlock* usual = b.GetInsertBlock();
  auto* huge = llvm::BasicBlock::Create(b.getContext(), "huge", usual->getParent());
  auto* done = llvm::BasicBlock::Create(b.getContext(), "", usual->getParent());
  Value* is_huge = abs(x) > 1e6;
  b.CreateCondBr(b.CreateOrReduce(is_huge), huge, done);
  b.SetInsertPoint(huge);
  const Floats far = near.unless(is_huge, libm(is_cosine ? "cos" : "sin", {x}));
  b.CreateBr(done);
  b.SetInsertPoint(done);
  llvm::PHINode* result = b.CreatePHI(x.value->getType(), 2);
  result->addIncoming(near.value, usual);
  result->addIncoming(far.value, huge);
  return x(result);
}

Floats pow(Floats x, Floats y) {
  if (x.is_double()) return libm("pow", {x, y});
  llvm::IRBuilder<>& b = *x.builder;
  const auto is_whole = [](Floats number) { return number.apply(llvm::Intrinsic::floor).equals(number); };
  const Floats size = exp(log(abs(x).as(b.getDoubleTy())) * y.as(b.getDoubleTy())).as(b.getFloatTy());
  const Floats positive =
      size.unless(b.CreateOr(y.equals(0.0), x.equals(1.0)), 1.0).unless(b.CreateAnd(x.equals(-1.0), is_whole(y)), 1.0);
  Value* is_odd = b.CreateAnd(is_whole(y), b.CreateNot(is_whole(y * 0.5)));
  Value* is_complex = b.CreateAnd(b.CreateAnd(x<0.0, x> - infinity), b.CreateNot(is_whole(y)));
  return positive.unless(is_odd, b.CreateCopySign(positive.value, x.value)).unless(is_complex, not_a_number);
}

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
    case Expm1: return (half_expm1(x) * 2.0).value;
    case Log: return log(x).value;
    case Log1p: return log1p(x).value;
    case Sin: return sine(x, false).value;
    case Cos: return sine(x, true).value;
    case Tanh: return tanh(x).value;
    case Sigmoid: return sigmoid(x).value;
    case Erf: return erf(x).value;
    case Add: return (x + y).value;
    case Sub: return (x - y).value;
    case Mul: return (x * y).value;
    case Div: return (x / y).value;
    case Max: return extreme(x, y, true).value;
    case Min: return extreme(x, y, false).value;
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
  const auto* constant = llvm::dyn_cast<llvm::Constant>(y);
  if (const llvm::APInt* divisor = constant ? &constant->getUniqueInteger() : nullptr;
      divisor && divisor->isStrictlyPositive() && divisor->isPowerOf2())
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
