#include "compiler/codegen/math/transcendentals.h"

#include <cmath>
#include <numbers>
#include <span>

#include <llvm/IR/Module.h>

#include "compiler/codegen/math/polynomials.h"

namespace nnc::codegen {
namespace {

using llvm::Value;
using std::numbers::ln2;
using std::numbers::pi;
using namespace polynomials;

// What the nearest doubles lack.
constexpr double ln2_low = 2.3190468138462996e-17;
constexpr double pi_low = 1.2246467991473532e-16;

/// Up to this, an angle's multiple of pi is exact in three parts. Larger ones go to the C library.
constexpr double largest_reduced_angle = 1e6;

Floats horner(Floats x, std::span<const double> coefficients) {
  Floats sum = x(coefficients.back());
  for (size_t term = coefficients.size() - 1; term-- > 0;) sum = mul_add(sum, x, coefficients[term]);
  return sum;
}

/// The C library's function on each lane, out of line. For what is rare.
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
double leading_bits(double value, int bits) { return std::ldexp(std::round(std::ldexp(value, bits)), -bits); }

/// exp(x) = 2 * half_scale * (1 + rest). Half, so that the largest results do not overflow early.
struct Exponential {
  Floats half_scale, rest;
};

/// For results that are then squashed towards 1, so that `x` is small wherever its last bits matter, and is bounded.
enum class Argument : uint8_t { Any, Squashed };

Exponential exponential(Floats x, Argument argument = Argument::Any) {
  if (argument == Argument::Any) x = clamp(x, (1 - x.exponent_bias()) * ln2, (x.exponent_bias() + 1.4) * ln2);
  // Adding this rounds to a whole number, and leaves the biased exponent in the low bits.
  const double rounder = std::ldexp(1.5, x.mantissa_bits()) + x.exponent_bias() - 1;
  const Floats shifted = mul_add(x, std::numbers::log2e, rounder);
  const Floats n = shifted - rounder;
  const double ln2_high = leading_bits(ln2, x.is_double() ? 32 : 12);
  const Floats r = argument == Argument::Squashed ? mul_add(n, -ln2, x)
                                                  : mul_add(n, ln2_high - ln2 - ln2_low, mul_add(n, -ln2_high, x));
  return {x.from_bits(x.builder->CreateShl(shifted.bits(), x.mantissa_bits())),
          mul_add(r * r, x.is_double() ? horner(r, exp_f64) : horner(r, exp_f32), r)};
}

Floats half_expm1(Floats x, Argument argument = Argument::Any) {
  const auto [half_scale, rest] = exponential(x, argument);
  return mul_add(half_scale, rest, half_scale - 0.5);
}

/// An odd function from its values on the right, so that the two sides match to the bit. It is level beyond `limit`.
Floats odd(Floats x, double limit, llvm::function_ref<Floats(Floats)> right) {
  const Floats size = right(abs(x).unless(x(limit) < abs(x), limit));
  return x(x.builder->CreateCopySign(size.value, x.value));
}

Floats sine(Floats x, bool is_cosine) {
  // x = r + k pi, where k is whole for a sine and a half less for a cosine. It is reduced in float64.
  llvm::IRBuilder<>& b = *x.builder;
  const Floats wide = x.as(b.getDoubleTy());
  const double half = is_cosine ? 0.5 : 0;
  const Floats shifted = mul_add(wide, std::numbers::inv_pi, half) + 0x1.8p52;
  const Floats k = shifted - 0x1.8p52 - half;
  const double pi_high = leading_bits(pi, 24);
  const Floats reduced = mul_add(k, -pi_low, mul_add(k, pi_high - pi, mul_add(k, -pi_high, wide)));
  Value* flipped = b.CreateXor(reduced.bits(), b.CreateShl(shifted.bits(), 63));
  const Floats r = wide.from_bits(flipped).as(x.value->getType()->getScalarType());
  const Floats near =
      clamp(mul_add(r * (r * r), x.is_double() ? horner(r * r, sin_f64) : horner(r * r, sin_f32), r), -1, 1);

  llvm::BasicBlock* usual = b.GetInsertBlock();
  auto* huge = llvm::BasicBlock::Create(b.getContext(), "huge", usual->getParent());
  auto* done = llvm::BasicBlock::Create(b.getContext(), "", usual->getParent());
  Value* is_huge = abs(x) > largest_reduced_angle;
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

}  // namespace

Floats exp(Floats x) {
  const auto [half_scale, rest] = exponential(x);
  return mul_add(rest, 2.0, 2.0) * half_scale;
}

Floats expm1(Floats x) { return half_expm1(x) * 2.0; }

Floats sigmoid(Floats x) {
  const auto [half_scale, rest] = exponential(-x);
  return x(0.5) / mul_add(half_scale, rest, half_scale + 0.5);
}

Floats tanh(Floats x) {
  // Beyond 20 it is 1 in any precision, and infinity over infinity would not be.
  return odd(x, 20, [](Floats a) {
    const Floats half = half_expm1(a * 2.0, Argument::Squashed);
    return half / (half + 1.0);
  });
}

Floats log(Floats x) {
  // With m = (1 + s) / (1 - s), log m = 2 atanh s.
  llvm::IRBuilder<>& b = *x.builder;
  Value* exponent = b.CreateAShr(b.CreateSub(x.bits(), x(std::numbers::sqrt2 / 2).bits()), x.mantissa_bits());
  const Floats m = x.from_bits(b.CreateSub(x.bits(), b.CreateShl(exponent, x.mantissa_bits())));
  const Floats s = (m - 1.0) / (m + 1.0);
  const Floats n =
      x(b.CreateSIToFP(b.CreateTrunc(exponent, exponent->getType()->getWithNewBitWidth(32)), x.value->getType()));
  const Floats finite =
      mul_add(n, ln2, mul_add(s * (s * s), x.is_double() ? horner(s * s, log_f64) : horner(s * s, log_f32), s + s));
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
  return odd(x, 4.2, [](Floats a) { return half_expm1(a * horner(a, erf_f32), Argument::Squashed) * 2.0; });
}

Floats sin(Floats x) { return sine(x, false); }
Floats cos(Floats x) { return sine(x, true); }

Floats modulo(Floats x, Floats y) {
  const Floats rest = libm("fmod", {x, y});
  return rest.unless(x.builder->CreateAnd(x.builder->CreateXor(rest < 0.0, y < 0.0), abs(rest) > 0.0), rest + y);
}

Floats pow(Floats x, Floats y) {
  if (x.is_double()) return libm("pow", {x, y});
  llvm::IRBuilder<>& b = *x.builder;
  const auto is_whole = [](Floats number) { return number.apply(llvm::Intrinsic::floor).equals(number); };
  const Floats size = exp(log(abs(x).as(b.getDoubleTy())) * y.as(b.getDoubleTy())).as(b.getFloatTy());
  const Floats positive =
      size.unless(b.CreateOr(y.equals(0.0), x.equals(1.0)), 1.0).unless(b.CreateAnd(x.equals(-1.0), is_whole(y)), 1.0);
  Value* is_odd = b.CreateAnd(is_whole(y), b.CreateNot(is_whole(y * 0.5)));
  Value* is_negative = x < 0.0;
  Value* is_complex = b.CreateAnd({is_negative, x > -infinity, b.CreateNot(is_whole(y))});
  return positive.unless(is_odd, b.CreateCopySign(positive.value, x.value)).unless(is_complex, not_a_number);
}

}  // namespace nnc::codegen
