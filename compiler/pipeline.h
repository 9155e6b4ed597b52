// The back end from end to end: a graph becomes a plan, loops, LLVM IR and object code.
#pragma once

#include <string>
#include <vector>

#include "ir/graph/graph.h"
#include "ir/options.h"
#include "ir/profile.h"

namespace nnc {

/// Object code for this machine, from the cache if it is there.
std::string compile(const Graph& graph, const Options& options);

struct Compilation {
  std::string object;
  int threads = 1;  // that it uses
  std::vector<KernelSummary> kernels;
  std::vector<PassTime> passes;
};

/// The same, never from the cache, and with what a profile needs.
Compilation compile_afresh(const Graph& graph, const Options& options);

enum class Level : uint8_t { Fused, Loops, Llvm, Asm };
enum class Format : uint8_t { Text, Dot };

/// Only `Fused` can be drawn.
std::string dump(const Graph& graph, const Options& options, Level level, Format format);

/// Such as `x86-64 with AVX2`. Layouts and results depend on nothing else of the machine.
std::string instruction_set(const Options& options);

/// The size of the arena, in bytes.
int64_t memory_needed(const Graph& graph, const Options& options);

/// Throws `Error` if the process may not have this much.
void require_memory(int64_t bytes);

}  // namespace nnc
