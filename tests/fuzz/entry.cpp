// libFuzzer's entry points. The program `fuzz_NAME` runs the target NAME.
#include <cstdint>

#include "targets.h"

namespace {
nnc::fuzz::Target target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const std::string program = (*arguments)[0];
  target = nnc::fuzz::targets().at(program.substr(program.rfind('_') + 1));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
