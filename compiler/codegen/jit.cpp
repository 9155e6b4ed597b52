// Links object code into this process with ORC, and tells debuggers and profilers where it went.
#include <unistd.h>

#include <fstream>
#include <utility>

#include <fmt/core.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/SymbolSize.h>
#include <llvm/Support/Process.h>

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

/// Pages from one mapping. Code reaches its constants by 32-bit offsets, and LLVM would map each section by itself,
/// perhaps on the far side of a large data set.
class AdjacentPages : public llvm::SectionMemoryManager::MemoryMapper {
 public:
  explicit AdjacentPages(size_t object_bytes) {
    // Sections start on pages of their own, and calls to the C library get stubs.
    constexpr size_t spare_pages = 64;
    std::error_code error;
    whole_ = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(2 * object_bytes + spare_pages * page_, nullptr,
                                                                       Memory::MF_READ | Memory::MF_WRITE, error));
    check(llvm::errorCodeToError(error));
  }

  llvm::sys::MemoryBlock allocateMappedMemory(llvm::SectionMemoryManager::AllocationPurpose, size_t bytes,
                                              const llvm::sys::MemoryBlock*, unsigned,
                                              std::error_code& error) override {
    const size_t size = llvm::alignTo(bytes, page_);
    if (size > whole_.allocatedSize() - used_) {
      error = std::make_error_code(std::errc::not_enough_memory);
      return {};
    }
    return {static_cast<char*>(whole_.base()) + std::exchange(used_, used_ + size), size};
  }

  std::error_code protectMappedMemory(const llvm::sys::MemoryBlock& block, unsigned flags) override {
    return Memory::protectMappedMemory(block, flags);
  }

  std::error_code releaseMappedMemory(llvm::sys::MemoryBlock&) override { return {}; }

 private:
  using Memory = llvm::sys::Memory;

  size_t page_ = llvm::sys::Process::getPageSizeEstimate();
  llvm::sys::OwningMemoryBlock whole_;
  size_t used_ = 0;
};

}  // namespace

/// The JIT is last, since it uses the others until it ends.
struct LoadedObject::Session {
  explicit Session(size_t object_bytes) : pages(object_bytes) {}

  AdjacentPages pages;
  PerfMap perf_map;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

LoadedObject::LoadedObject(const std::string& object) : session_(std::make_unique<Session>(object.size())) {
  initialize_llvm();
  const auto linker = [&](llvm::orc::ExecutionSession& execution,
                          const auto&...) -> std::unique_ptr<llvm::orc::ObjectLayer> {
    auto layer = std::make_unique<llvm::orc::RTDyldObjectLinkingLayer>(
        execution, [this](const auto&...) { return std::make_unique<llvm::SectionMemoryManager>(&session_->pages); });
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
