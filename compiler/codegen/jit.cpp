// Links object code into this process with ORC, and tells debuggers and profilers where it went.
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>

#include <fmt/core.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/SymbolSize.h>

#include "compiler/codegen/machine.h"

namespace nnc::codegen {
namespace {

void check(llvm::Error error) {
  if (error) throw std::runtime_error("cannot load compiled code: " + toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

/// `perf` looks for the names of generated functions in this file.
struct PerfMap : llvm::JITEventListener {
  void notifyObjectLoaded(ObjectKey, const llvm::object::ObjectFile& object,
                          const llvm::RuntimeDyld::LoadedObjectInfo& info) override {
    const auto placed = info.getObjectForDebug(object);
    std::ofstream map(fmt::format("/tmp/perf-{}.map", getpid()), std::ios::app);
    for (const auto& [symbol, size] : llvm::object::computeSymbolSizes(*placed.getBinary()))
      if (checked(symbol.getType()) == llvm::object::SymbolRef::ST_Function)
        map << fmt::format("{:x} {:x} {}\n", checked(symbol.getAddress()), size, checked(symbol.getName()).str());
  }
};

}  // namespace

struct LoadedObject::Session {
  PerfMap perf_map;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

LoadedObject::LoadedObject(const std::string& object) : session_(std::make_unique<Session>()) {
  initialize_llvm();
  const auto linker = [&](llvm::orc::ExecutionSession& execution,
                          const auto&...) -> std::unique_ptr<llvm::orc::ObjectLayer> {
    auto layer = std::make_unique<llvm::orc::RTDyldObjectLinkingLayer>(
        execution, [](const auto&...) { return std::make_unique<llvm::SectionMemoryManager>(); });
    layer->registerJITEventListener(*llvm::JITEventListener::createGDBRegistrationListener());
    if (std::getenv("NNC_PERF_MAP") != nullptr) layer->registerJITEventListener(session_->perf_map);
    return layer;
  };
  session_->jit = checked(llvm::orc::LLJITBuilder()
                              .setObjectLinkingLayerCreator(linker)
                              .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                              .create());
  check(session_->jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)));
  descriptor_ = checked(session_->jit->lookup(runtime::descriptor_symbol)).toPtr<const runtime::Descriptor*>();
}

LoadedObject::~LoadedObject() = default;

}  // namespace nnc::codegen
