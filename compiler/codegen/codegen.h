// From the loop IR to object code, and from object code into this process. No header of LLVM's gets past this one.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/loop/loop.h"
#include "ir/target.h"
#include "runtime/abi.h"

namespace nnc::codegen {

/// A CPU to compile for.
struct Cpu {
  std::string triple;
  std::string name;
  std::string features;  // beyond those that the name implies
  Target target;
};

/// Empty strings mean this machine's. Throws `Error` for a triple or a CPU that it does not know.
Cpu find_cpu(const std::string& triple, const std::string& name);

/// Throws `Error` unless this machine can run the CPU's code.
void require_runnable(const Cpu& cpu);

std::string llvm_version();

enum class Emission : uint8_t { LlvmIr, Assembly, Object };

/// Code that exports a `runtime::Descriptor`.
std::string emit(const loop::Program& program, const Cpu& cpu, Emission emission);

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
