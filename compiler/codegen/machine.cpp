#include "compiler/codegen/machine.h"

#include <mutex>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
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
  if (!is_supported || !parsed.isOSBinFormatELF())
    fail("cannot compile for `{}`: the targets are x86_64 and aarch64 with ELF objects, such as aarch64-linux-gnu", triple);
  return *llvm::TargetRegistry::lookupTarget(TripleArgument(triple), ignored);
}

std::unique_ptr<llvm::MCSubtargetInfo> describe(const Cpu& cpu) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(backend_for(cpu.triple).createMCSubtargetInfo(TripleArgument(cpu.triple), cpu.name, cpu.features));
}

Target scheduling_target(const Cpu& cpu) {
  if (llvm::Triple(cpu.triple).isAArch64()) return {.vector_bytes = 16, .registers = 32, .l1_bytes = 64 << 10, .l2_bytes = 1 << 20};
  const auto info = describe(cpu);
  if (info->checkFeatures("+avx512f,+avx512vl"))
    return {.vector_bytes = 64, .registers = 32, .has_bf16_dot = info->checkFeatures("+avx512bf16"), .l2_bytes = 1 << 20};
  if (info->checkFeatures("+avx2,+fma")) return {};
  // With no fused multiply-add, a product needs a register of its own.
  return {.vector_bytes = info->checkFeatures("+avx") ? 32 : 16, .registers = 15};
}

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (auto initialize : {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter,
                            LLVMInitializeX86AsmParser, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC,
                            LLVMInitializeAArch64AsmPrinter, LLVMInitializeAArch64AsmParser})
      initialize();
  });
}

Cpu find_cpu(const std::string& triple, const std::string& name) {
  Cpu cpu{triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple)};
  if (triple.empty() && (name.empty() || name == "native")) {
    std::vector<std::string> features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) features.push_back((feature.second ? "+" : "-") + feature.first().str());
    llvm::sort(features);
    cpu.name = llvm::sys::getHostCPUName();
    cpu.features = llvm::join(features, ",");
  } else {
    if (!name.empty() && !describe(cpu)->isCPUStringValid(name))
      fail("`{}` is not a CPU of {}; try x86-64, x86-64-v3, x86-64-v4, haswell, generic or cortex-a72", name, cpu.triple);
    cpu.name = !name.empty() ? name : llvm::Triple(cpu.triple).isAArch64() ? "generic" : "x86-64";
  }
  cpu.target = scheduling_target(cpu);
  return cpu;
}

void require_runnable(const Cpu& cpu) {
  if (llvm::Triple(cpu.triple).getArch() != llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    fail("this machine cannot run code for {}", cpu.triple);
  if (!cpu.features.empty()) return;
  const auto info = describe(cpu);
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    const llvm::StringRef name = feature.first();
    const bool is_generated = name.starts_with("avx") || name.starts_with("ss") || name.starts_with("fma") || name.starts_with("bmi") || name.starts_with("sve") || name == "xop";
    if (is_generated && !feature.second && info->checkFeatures("+" + name.str()))
      fail("this machine cannot run code for `{}`: it lacks {}", cpu.name, name.str());
  }
}

std::string llvm_version() { return LLVM_VERSION_STRING; }

std::unique_ptr<llvm::TargetMachine> target_machine(const Cpu& cpu) {
  llvm::TargetOptions options;
  return std::unique_ptr<llvm::TargetMachine>(backend_for(cpu.triple).createTargetMachine(
      TripleArgument(cpu.triple), cpu.name, cpu.features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

}  // namespace nnc::codegen
