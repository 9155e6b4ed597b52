// From the loop IR to object code, and from object code into this process. No header of LLVM's gets past this one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/loop/library.h"
#include "ir/target.h"
#include "runtime/abi.h"

namespace nnc::codegen {

/// Code uses only the instructions of one of these, so that a library can check for them all.
enum class X86Level : uint8_t { Sse2, Sse4, Avx2, Avx512, Avx512Bf16 };

struct Cpu {
  std::string triple;
  std::string name;               // which only chooses the level
  std::optional<X86Level> level;  // none for AArch64, where NEON is all that is used
  Target target;
};

/// Empty strings mean this machine's. Throws `Error` for a triple or a CPU that it does not know.
Cpu find_cpu(const std::string& triple, const std::string& name);

/// Throws `Error` unless this machine can run the CPU's code.
void require_runnable(const Cpu& cpu);

/// Such as `x86-64 with AVX2`.
std::string describe(const Cpu& cpu);

enum class Emission : uint8_t { LlvmIr, Assembly, Object };

/// Code that exports a `runtime::Descriptor`.
std::string emit_program(const loop::Program& program, const Cpu& cpu, Emission emission);

/// An object that exports the C functions of a compiled model. It predicts fewer than `fewest_batched` examples one by
/// one.
std::string emit_library(const loop::Library& library, int64_t fewest_batched, const Cpu& cpu);

std::string to_archive(const std::string& object, const std::string& name);

/// Links with the C compiler. Throws `Error` if there is none, or it fails.
std::string to_shared_library(const std::string& object, const Cpu& cpu);

/// Object code that is linked into this process for as long as this lives.
class LoadedObject {
 public:
  explicit LoadedObject(const std::string& object);
  ~LoadedObject();

  [[nodiscard]] const runtime::Descriptor& descriptor() const { return *descriptor_; }

 private:
  struct Session;
  std::unique_ptr<Session> session_;
  const runtime::Descriptor* descriptor_;
};

/// Object code on disk, by the text of everything that went into it. A cache that cannot be written is no fault.
std::optional<std::string> find_cached(const std::string& key);
void add_to_cache(const std::string& key, const std::string& object);

}  // namespace nnc::codegen
