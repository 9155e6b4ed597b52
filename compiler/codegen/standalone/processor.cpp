#include "compiler/codegen/standalone/processor.h"

#include <array>

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "runtime/float_mode.h"

namespace nnc::codegen {
namespace {

using llvm::Value;

Value* assembly(llvm::IRBuilder<>& b, llvm::Type* result, const std::string& text, const char* constraints,
                llvm::ArrayRef<Value*> args = {}) {
  std::vector<llvm::Type*> types;
  for (Value* arg : args) types.push_back(arg->getType());
  return b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints, true),
                      args);
}

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

struct CpuidBits {
  X86Level level;  // the first that needs them
  uint32_t leaf;
  uint32_t subleaf;
  Register output;
  uint32_t bits;
};

constexpr uint32_t bits_at(std::initializer_list<int> positions) {
  uint32_t bits = 0;
  for (int position : positions) bits |= 1U << position;
  return bits;
}

constexpr std::array<CpuidBits, 6> required_bits{{
    {X86Level::Sse4, 1, 0, Ecx, bits_at({0, 9, 13, 19, 20, 23})},  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT
    {X86Level::Avx2, 1, 0, Ecx, bits_at({12, 22, 27, 28, 29})},    // FMA, MOVBE, OSXSAVE, AVX, F16C
    {X86Level::Avx2, 7, 0, Ebx, bits_at({3, 5, 8})},               // BMI1, AVX2, BMI2
    {X86Level::Avx2, 0x80000001, 0, Ecx, bits_at({5})},            // LZCNT
    {X86Level::Avx512, 7, 0, Ebx, bits_at({16, 17, 28, 30, 31})},  // AVX-512 F, DQ, CD, BW, VL
    {X86Level::Avx512Bf16, 7, 1, Eax, bits_at({5})},
}};

// The registers that the system must save: XMM and YMM, then the masks and both parts of ZMM.
constexpr uint32_t avx_state = bits_at({1, 2});
constexpr uint32_t avx512_state = bits_at({1, 2, 5, 6, 7});

}  // namespace

void emit_feature_check(llvm::IRBuilder<>& b, const Cpu& cpu, llvm::BasicBlock* present, llvm::BasicBlock* missing) {
  llvm::Function* function = b.GetInsertBlock()->getParent();
  const auto require = [&](Value* word, uint32_t bits) {
    auto* next = llvm::BasicBlock::Create(b.getContext(), "", function);
    b.CreateCondBr(b.CreateICmpEQ(b.CreateAnd(word, bits), b.getInt32(bits)), next, missing);
    b.SetInsertPoint(next);
  };
  if (cpu.level) {
    function->addFnAttr("target-cpu", "x86-64");
    function->addFnAttr("target-features", "");
    llvm::Type* word = b.getInt32Ty();
    for (const auto& [level, leaf, subleaf, output, bits] : required_bits) {
      if (*cpu.level < level) break;
      Value* outputs = assembly(b, llvm::StructType::get(word, word, word, word), "cpuid",
                                "={ax},={bx},={cx},={dx},{ax},{cx}", {b.getInt32(leaf), b.getInt32(subleaf)});
      require(b.CreateExtractValue(outputs, output), bits);
    }
    if (*cpu.level >= X86Level::Avx2)
      require(assembly(b, word, "xgetbv", "={ax},{cx},~{dx}", {b.getInt32(0)}),
              *cpu.level >= X86Level::Avx512 ? avx512_state : avx_state);
  }
  b.CreateBr(present);
}

void emit_in_own_float_mode(llvm::IRBuilder<>& b, const Cpu& cpu, const std::function<void()>& body) {
  if (cpu.level) {
    llvm::BasicBlock& entry = b.GetInsertBlock()->getParent()->getEntryBlock();
    llvm::IRBuilder<> at_entry(&entry, entry.begin());
    Value* callers = at_entry.CreateAlloca(b.getInt32Ty());
    Value* own = at_entry.CreateAlloca(b.getInt32Ty());
    b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::x86_sse_stmxcsr, {callers});
    Value* flags = b.CreateAnd(b.CreateLoad(b.getInt32Ty(), callers), runtime::x86_float_flags);
    b.CreateStore(b.CreateOr(flags, runtime::x86_float_mode), own);
    b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::x86_sse_ldmxcsr, {own});
    body();
    b.CreateIntrinsic(b.getVoidTy(), llvm::Intrinsic::x86_sse_ldmxcsr, {callers});
    return;
  }
  const auto read = [&](const std::string& name) { return assembly(b, b.getInt64Ty(), "mrs $0, " + name, "=r"); };
  const auto write = [&](const std::string& name, Value* value) {
    assembly(b, b.getVoidTy(), "msr " + name + ", $0", "r,~{memory}", {value});
  };
  Value* mode = read("fpcr");
  Value* flags = read("fpsr");
  write("fpcr", b.getInt64(runtime::arm_float_mode));
  body();
  write("fpcr", mode);
  write("fpsr", flags);
}

}  // namespace nnc::codegen
