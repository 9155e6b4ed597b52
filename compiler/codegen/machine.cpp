#include "compiler/codegen/machine.h"

#include <array>
#include <mutex>

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include "ir/diagnostic.h"

namespace nnc::codegen {
namespace {

#if LLVM_VERSION_MAJOR >= 21
using TripleArgument = llvm::Triple;
#else
using TripleArgument = std::string;
#endif

const llvm::Target& backend_for(const std::string& triple) {
  initialize_llvm();
  const llvm::Triple parsed(triple);
  std::string ignored;
  const bool is_supported = parsed.getArch() == llvm::Triple::x86_64 || parsed.getArch() == llvm::Triple::aarch64;
  const bool has_short_pointers = parsed.isX32() || parsed.getEnvironment() == llvm::Triple::GNUILP32;
  if (!is_supported || has_short_pointers || !parsed.isOSBinFormatELF()) {
    fail(
        "cannot compile for `{}`: the targets are x86_64 and aarch64 with 64-bit ELF objects, such as "
        "aarch64-linux-gnu",
        triple);
  }
  return *llvm::TargetRegistry::lookupTarget(TripleArgument(triple), ignored);
}

struct Level {
  const char* words;
  const char* base_cpu;
  const char* features;  // that it adds to the level before
  Target target;
};

// With no fused multiply-add, a product needs a register of its own.
constexpr std::array<Level, 5> levels{{
    {"SSE2", "x86-64", "+sse2", {.vector_bytes = 16, .registers = 15}},
    {"SSE4.2", "x86-64-v2", "+sse4.2,+popcnt", {.vector_bytes = 16, .registers = 15}},
    {"AVX2", "x86-64-v3", "+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+movbe", {}},
    {"AVX-512",
     "x86-64-v4",
     "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl",
     {.vector_bytes = 64, .registers = 32, .accumulators = 16, .l2_bytes = 1 << 20}},
    {"AVX-512 and BF16",
     "x86-64-v4",
     "+avx512bf16",
     {.vector_bytes = 64, .registers = 32, .accumulators = 16, .has_bf16_dot = true, .l2_bytes = 1 << 20}},
}};

constexpr Target neon{
    .vector_bytes = 16, .registers = 32, .accumulators = 24, .l1_bytes = 64 << 10, .l2_bytes = 1 << 20};

const Level& facts(X86Level level) { return levels.at(static_cast<size_t>(level)); }

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple, const std::string& name,
                                                 const std::string& features = "") {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      backend_for(triple).createMCSubtargetInfo(TripleArgument(triple), name, features));
}

std::string host_features() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    if (feature.second) features.push_back("+" + feature.first().str());
  return llvm::join(features, ",");
}

X86Level level_of(const llvm::MCSubtargetInfo& info) {
  size_t level = 0;
  while (level + 1 < levels.size() && info.checkFeatures(levels[level + 1].features)) ++level;
  return static_cast<X86Level>(level);
}

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter,
          LLVMInitializeX86AsmParser, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
          LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter, LLVMInitializeAArch64AsmParser})
      initialize();
  });
}

Cpu find_cpu(const std::string& triple, const std::string& name) {
  Cpu cpu{triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple), name};
  const bool is_arm = llvm::Triple(cpu.triple).isAArch64();
  const bool is_host = triple.empty() && (name.empty() || name == "native");
  const std::string plainest = is_arm ? "generic" : "x86-64";
  if (is_host) cpu.name = llvm::sys::getHostCPUName();
  if (cpu.name.empty()) cpu.name = plainest;
  if (!subtarget(cpu.triple, plainest)->isCPUStringValid(cpu.name))
    fail("`{}` is not a CPU of {}; try {}", name, cpu.triple,
         is_arm ? "generic, cortex-a72 or neoverse-n1" : "x86-64, x86-64-v3, x86-64-v4 or haswell");
  if (!is_arm)
    cpu.level =
        level_of(is_host ? *subtarget(cpu.triple, plainest, host_features()) : *subtarget(cpu.triple, cpu.name));
  cpu.target = is_arm ? neon : facts(*cpu.level).target;
  return cpu;
}

std::string describe(const Cpu& cpu) {
  return cpu.level ? fmt::format("x86-64 with {}", facts(*cpu.level).words) : "AArch64";
}

void require_runnable(const Cpu& cpu) {
  const Cpu host = find_cpu("", "");
  if (cpu.level.has_value() != host.level.has_value() || cpu.level > host.level)
    fail("`{}` needs {}, and this machine is {}", cpu.name, describe(cpu), describe(host));
}

std::string emit_module(const Cpu& cpu, Emission emission, const std::function<void(llvm::Module&)>& fill) {
  const std::string base_cpu = cpu.level ? facts(*cpu.level).base_cpu : "generic";
  // Prefetching for a write is harmless where it is unknown.
  const std::string features = cpu.level ? facts(*cpu.level).features + std::string(",+prfchw") : "+neon";
  const std::unique_ptr<llvm::TargetMachine> machine(
      backend_for(cpu.triple)
          .createTargetMachine(TripleArgument(cpu.triple), base_cpu, features, {}, llvm::Reloc::PIC_,
                               llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
  llvm::LLVMContext context;
  llvm::Module module("nnc", context);
  module.setTargetTriple(TripleArgument(cpu.triple));
  module.setDataLayout(machine->createDataLayout());
  fill(module);
  // Unless it is told, LLVM may rely on denormals being kept, and every caller flushes them.
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr("denormal-fp-math", "preserve-sign,preserve-sign");
  }
  // The loops are vectorised, unrolled and free of common subexpressions already, so no optimisation passes run.
  if (llvm::verifyModule(module, &llvm::errs())) throw std::logic_error("the generated LLVM IR is not valid");

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (emission == Emission::LlvmIr) {
    module.print(stream, nullptr);
  } else {
    llvm::legacy::PassManager passes;
    const auto kind =
        emission == Emission::Object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, kind))
      throw std::logic_error("LLVM cannot write this kind of file");
    passes.run(module);
  }
  return std::string(bytes);
}

}  // namespace nnc::codegen
