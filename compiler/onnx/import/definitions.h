// What ONNX has and the prelude lacks, in the language. An imported file gets those that it uses.
#pragma once

#include <span>

namespace nnc::onnx {

struct Definition {
  const char* name;
  const char* text;
};

/// Each may use those before it.
std::span<const Definition> definitions();

}  // namespace nnc::onnx
