#include "compiler/pipeline.h"

#include <chrono>
#include <filesystem>

#include "compiler/codegen/codegen.h"
#include "compiler/schedule/schedule.h"
#include "ir/graph/text.h"
#include "runtime/machine.h"

namespace nnc {
namespace {

/// Everything that the object code depends on. The program's own size and date stand for its version.
std::string cache_key(const Graph& graph, const Options& options, const codegen::Cpu& cpu) {
  const std::filesystem::path self = "/proc/self/exe";
  std::error_code ignored;
  std::string key =
      fmt::format("{} {} {} {} {} {} {} {} {}\n", file_size(self, ignored),
                  last_write_time(self, ignored).time_since_epoch().count(), cpu.triple, cpu.name, describe(cpu),
                  options.batch, options.threads, static_cast<int>(options.precision), options.has_other_ranks);
  for (const auto& [field, layout] : options.data)
    key += fmt::format("{} {} {}\n", field, static_cast<int>(layout.storage), layout.stride);
  return key + to_text(graph);
}

codegen::Cpu runnable_cpu(const Options& options) {
  codegen::Cpu cpu = codegen::find_cpu(options.triple, options.cpu);
  codegen::require_runnable(cpu);
  return cpu;
}

}  // namespace

void require_memory(int64_t bytes) {
  if (const size_t available = runtime::available_memory(); bytes > available)
    fail("this needs {:.1f} GB of memory, and {:.1f} GB is available; try a smaller batch or smaller layers",
         static_cast<double>(bytes) / 1e9, static_cast<double>(available) / 1e9);
}

Compilation compile_afresh(const Graph& graph, const Options& options) {
  Compilation result;
  const auto pass = [&](const char* name, auto function, const auto&... args) {
    const auto start = std::chrono::steady_clock::now();
    auto output = function(args...);
    result.passes.push_back({name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()});
    return output;
  };
  const codegen::Cpu cpu = runnable_cpu(options);

  const schedule::Plan plan = pass("schedule", schedule::make_plan, graph, options, cpu.target, nullptr);
  require_memory(plan.arena_bytes);
  const loop::Program loops = pass("loops", schedule::to_loops, plan);
  result.object = pass("LLVM", codegen::emit_program, loops, cpu, codegen::Emission::Object);

  codegen::add_to_cache(cache_key(graph, options, cpu), result.object);
  result.threads = plan.pieces;
  result.kernels = summarize(plan, options.batch);
  return result;
}

std::string compile(const Graph& graph, const Options& options) {
  std::optional<std::string> cached = codegen::find_cached(cache_key(graph, options, runnable_cpu(options)));
  return cached ? *std::move(cached) : compile_afresh(graph, options).object;
}

std::string dump(const Graph& graph, const Options& options, Level level, Format format) {
  const codegen::Cpu cpu = codegen::find_cpu(options.triple, options.cpu);
  const schedule::Plan plan = schedule::make_plan(graph, options, cpu.target);
  if (level == Level::Fused) return format == Format::Dot ? to_dot(plan) : to_string(plan);
  const loop::Program loops = schedule::to_loops(plan);
  if (level == Level::Loops) return to_string(loops);
  return codegen::emit_program(loops, cpu,
                               level == Level::Llvm ? codegen::Emission::LlvmIr : codegen::Emission::Assembly);
}

std::string instruction_set(const Options& options) { return describe(runnable_cpu(options)); }

int64_t memory_needed(const Graph& graph, const Options& options) {
  return schedule::make_plan(graph, options, codegen::find_cpu(options.triple, options.cpu).target).arena_bytes;
}

}  // namespace nnc
