// An object as a static or a shared library.
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler/codegen/codegen.h"
#include "ir/diagnostic.h"

namespace nnc::codegen {
namespace {

/// Closed to others, since the weights pass through it and the linker makes its own files.
struct TemporaryFolder {
  std::string path;

  TemporaryFolder() {
    llvm::SmallString<0> parent;
    llvm::sys::path::system_temp_directory(true, parent);
    path = std::string(parent) + "/nnc-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) fail("cannot make a temporary folder: {}", std::strerror(errno));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::ignore = llvm::sys::fs::remove_directories(path); }
};

/// `$CC`, which may hold arguments, as it does for make. Or else the usual compiler for the architecture.
std::string c_compiler(const Cpu& cpu) {
  if (const char* chosen = std::getenv("CC"); chosen && !llvm::StringRef(chosen).trim().empty()) return chosen;
  const llvm::Triple triple(cpu.triple);
  const bool is_native = triple.getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
  return is_native ? "cc" : triple.getArchName().str() + "-linux-gnu-gcc";
}

}  // namespace

std::string to_archive(const std::string& object, const std::string& name) {
  const std::string file = name + ".o";
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(object, file));
  return llvm::cantFail(llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab,
                                                   llvm::object::Archive::K_GNU, true, false))
      ->getBuffer()
      .str();
}

std::string to_shared_library(const std::string& object, const Cpu& cpu) {
  const std::string linker = c_compiler(cpu);
  llvm::SmallVector<llvm::StringRef> command;
  llvm::SplitString(linker, command);
  // A path may have a space in it.
  if (llvm::sys::fs::can_execute(linker)) command = {linker};
  const auto program = llvm::sys::findProgramByName(command[0]);
  if (!program)
    fail("a .so needs a C compiler to link it, and `{}` was not found; name one in CC, or write a .a", linker);

  const TemporaryFolder folder;
  const std::string input = folder.path + "/model.o";
  const std::string output = folder.path + "/model.so";
  llvm::Error written = llvm::writeToOutput(input, [&](llvm::raw_ostream& stream) {
    stream << object;
    return llvm::Error::success();
  });
  if (written) fail("cannot write a temporary file: {}", toString(std::move(written)));
  command.append({"-shared", "-o", output, input, "-lm"});
  if (llvm::sys::ExecuteAndWait(*program, command) != 0) fail("`{}` could not link the shared library", linker);
  const auto linked = llvm::MemoryBuffer::getFile(output);
  if (!linked) fail("`{}` left no shared library: {}", linker, linked.getError().message());
  return (*linked)->getBuffer().str();
}

}  // namespace nnc::codegen
