// Vectors of floats in LLVM IR, written as formulas.
#pragma once

#include <limits>

#include <llvm/IR/IRBuilder.h>

namespace nnc::codegen {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Floats {
  llvm::IRBuilder<>* builder;
  llvm::Value* value;

  [[nodiscard]] bool is_double() const { return value->getType()->getScalarType()->isDoubleTy(); }
  [[nodiscard]] int mantissa_bits() const { return is_double() ? 52 : 23; }
  [[nodiscard]] int exponent_bias() const { return is_double() ? 1023 : 127; }
  [[nodiscard]] llvm::Type* bits_type() const {
    return value->getType()->getWithNewType(builder->getIntNTy(is_double() ? 64 : 32));
  }

  Floats operator()(llvm::Value* other) const { return {builder, other}; }
  Floats operator()(double number) const { return {builder, llvm::ConstantFP::get(value->getType(), number)}; }
  Floats operator()(const Floats& other) const { return other; }

  [[nodiscard]] llvm::Value* bits() const { return builder->CreateBitCast(value, bits_type()); }
  [[nodiscard]] Floats from_bits(llvm::Value* bits) const {
    return (*this)(builder->CreateBitCast(bits, value->getType()));
  }
  [[nodiscard]] Floats as(llvm::Type* element) const {
    return (*this)(builder->CreateFPCast(value, value->getType()->getWithNewType(element)));
  }
  [[nodiscard]] Floats apply(llvm::Intrinsic::ID id) const { return (*this)(builder->CreateUnaryIntrinsic(id, value)); }
  [[nodiscard]] llvm::Value* is_nan() const { return builder->CreateFCmpUNO(value, value); }

  Floats operator-() const { return (*this)(builder->CreateFNeg(value)); }
  Floats operator+(const auto& other) const { return (*this)(builder->CreateFAdd(value, (*this)(other).value)); }
  Floats operator-(const auto& other) const { return (*this)(builder->CreateFSub(value, (*this)(other).value)); }
  Floats operator*(const auto& other) const { return (*this)(builder->CreateFMul(value, (*this)(other).value)); }
  Floats operator/(const auto& other) const { return (*this)(builder->CreateFDiv(value, (*this)(other).value)); }
  llvm::Value* operator<(const auto& other) const { return builder->CreateFCmpOLT(value, (*this)(other).value); }
  llvm::Value* operator>(const auto& other) const { return builder->CreateFCmpOGT(value, (*this)(other).value); }
  [[nodiscard]] llvm::Value* equals(const auto& other) const {
    return builder->CreateFCmpOEQ(value, (*this)(other).value);
  }

  /// This, except `other` where `test` holds.
  Floats unless(llvm::Value* test, const auto& other) const {
    return (*this)(builder->CreateSelect(test, (*this)(other).value, value));
  }
};

Floats mul_add(Floats a, const auto& b, const auto& c) {
  return a(
      a.builder->CreateIntrinsic(llvm::Intrinsic::fmuladd, {a.value->getType()}, {a.value, a(b).value, a(c).value}));
}

inline Floats abs(Floats x) { return x.apply(llvm::Intrinsic::fabs); }

/// NaN stays NaN.
inline Floats clamp(Floats x, double low, double high) {
  const Floats raised = x.unless(x(low) > x, low);
  return raised.unless(x(high) < raised, high);
}

}  // namespace nnc::codegen
