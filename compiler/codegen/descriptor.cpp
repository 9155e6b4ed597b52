// A program with the descriptor through which the runtime finds its phases and tensors.
#include <algorithm>

#include <llvm/IR/IRBuilder.h>

#include "compiler/codegen/functions.h"
#include "compiler/codegen/machine.h"

namespace nnc::codegen {
namespace {

runtime::Element element_of(std::optional<Storage> storage) {
  using enum runtime::Element;
  return !storage ? Pointer : storage == Storage::F32 ? F32 : storage == Storage::F64 ? F64 : I32;
}

template <class Plain>
llvm::StringRef bytes_of(const std::vector<Plain>& structs) {
  return {reinterpret_cast<const char*>(structs.data()), structs.size() * sizeof(Plain)};
}

void add_descriptor(llvm::Module& module, const loop::Program& program, const std::vector<llvm::Function*>& phases) {
  std::string names;
  std::vector<runtime::TensorInfo> tensors;
  for (const loop::Export& exported : program.exports) {
    runtime::TensorInfo tensor{std::ssize(names), exported.offset, element_of(exported.storage),
                               static_cast<int32_t>(exported.shape.size())};
    std::ranges::copy(exported.shape, tensor.shape);
    std::ranges::copy(exported.strides, tensor.strides);
    tensors.push_back(tensor);
    names += exported.name + '\0';
  }
  std::vector<runtime::Exchange> exchanges;
  for (const auto& [offset, bytes, storage, ready, needed] : program.exchanges)
    exchanges.push_back({offset, bytes, byte_size(storage), ready, needed});

  llvm::IRBuilder<> b(module.getContext());
  const auto global = [&](llvm::Constant* value, llvm::GlobalValue::LinkageTypes linkage, const char* name) {
    return new llvm::GlobalVariable(module, value->getType(), true, linkage, value, name);
  };
  llvm::Constant* table = llvm::ConstantArray::get(llvm::ArrayType::get(b.getPtrTy(), phases.size()),
                                                   std::vector<llvm::Constant*>(phases.begin(), phases.end()));
  global(
      llvm::ConstantStruct::getAnon(
          {b.getInt64(runtime::abi_version), b.getInt64(program.arena_bytes), b.getInt64(program.pieces),
           b.getInt64(phases.size()), b.getInt64(tensors.size()), b.getInt64(exchanges.size()),
           global(table, llvm::GlobalValue::PrivateLinkage, "phases"), add_bytes(module, bytes_of(tensors), "tensors"),
           add_bytes(module, bytes_of(exchanges), "exchanges"), add_bytes(module, names, "names")}),
      llvm::GlobalValue::ExternalLinkage, runtime::descriptor_symbol);
}

}  // namespace

std::string emit_program(const loop::Program& program, const Cpu& cpu, Emission emission) {
  return emit_module(cpu, emission,
                     [&](llvm::Module& module) { add_descriptor(module, program, add_functions(module, program)); });
}

}  // namespace nnc::codegen
