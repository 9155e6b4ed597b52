// An object as a static or a shared library.
#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Program.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler/codegen/codegen.h"
#include "ir/diagnostic.h"

namespace nnc::codegen {
namespace {

struct TemporaryFile {
  llvm::SmallString<0> path;
  llvm::FileRemover remover;

  explicit TemporaryFile(llvm::StringRef suffix) {
    if (const std::error_code error = llvm::sys::fs::createTemporaryFile("nnc", suffix, path))
      fail("cannot make a temporary file: {}", error.message());
    remover.setFile(path);
  }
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

  const TemporaryFile input("o");
  const TemporaryFile output("so");
  llvm::Error written = llvm::writeToOutput(input.path, [&](llvm::raw_ostream& stream) {
    stream << object;
    return llvm::Error::success();
  });
  if (written) fail("cannot write a temporary file: {}", toString(std::move(written)));
  command.append({"-shared", "-o", output.path, input.path, "-lm"});
  if (llvm::sys::ExecuteAndWait(*program, command) != 0) fail("`{}` could not link the shared library", linker);
  const auto linked = llvm::MemoryBuffer::getFile(output.path);
  if (!linked) fail("`{}` left no shared library: {}", linker, linked.getError().message());
  return (*linked)->getBuffer().str();
}

}  // namespace nnc::codegen
