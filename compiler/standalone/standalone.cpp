#include "compiler/standalone/standalone.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "compiler/codegen/codegen.h"
#include "compiler/pipeline.h"
#include "compiler/schedule/schedule.h"
#include "compiler/standalone/c_header.h"
#include "ir/caller.h"

namespace nnc {
namespace {

/// Code reaches the weights by 32-bit offsets, and some of their range must be left for the rest of the program.
constexpr int64_t most_weight_bytes = 2'000'000'000;

constexpr int64_t struct_alignment = 64;

/// Code for whole batches may make the struct more than this many times larger only if it is this much faster.
constexpr int64_t harmless_growth = 2;
constexpr double worthwhile_speedup = 1.1;

/// Adds what `init` must write for one program, unless an earlier one has the same variable.
void add_initial_values(loop::Library& library, const StandaloneModel& model, const Graph& graph,
                        const loop::Program& program, std::set<int64_t>& written) {
  const auto first_use = [&](const std::string& name) {
    const loop::Export* tensor = program.find(name);
    return tensor && written.insert(tensor->offset).second ? tensor : nullptr;
  };
  const auto add = [&](const loop::Export& tensor, const std::vector<double>& values) {
    if (std::ranges::any_of(values, [](double value) { return value != 0; }))
      library.initial.push_back({tensor.offset, to_bytes(tensor, values)});
  };
  if (const loop::Export* tensor = first_use(caller::rows)) {
    std::vector<double> rows(element_count(tensor->shape));
    std::iota(rows.begin(), rows.end(), 0);
    add(*tensor, rows);
  }
  for (const auto& [name, member] : counter_members) {
    if (const loop::Export* tensor = first_use(caller::counter(name)))
      add(*tensor, {static_cast<double>(model.counters.*member)});
  }
  for (const ValueId id : graph.inputs()) {
    const auto& input = std::get<op::Input>(graph[id].op);
    if (input.role != op::Role::Variable) continue;
    if (const loop::Export* tensor = first_use(input.name)) add(*tensor, model.value_of_variable(input.name));
  }
}

void require_linkable(const loop::Library& library) {
  int64_t bytes = 0;
  for (const loop::Library::Segment& segment : library.initial) bytes += std::ssize(segment.bytes);
  if (bytes > most_weight_bytes) {
    fail("the weights take {:.1f} GB, and object code can hold {:.1f} GB", static_cast<double>(bytes) / 1e9,
         most_weight_bytes / 1e9);
  }
}

}  // namespace

StandaloneFiles compile_standalone(const StandaloneModel& model, Options options, Container container) {
  const codegen::Cpu cpu = codegen::find_cpu(options.triple, options.cpu);
  loop::Library library{.name = model.name,
                        .floats = options.precision == Precision::F64 ? Storage::F64 : Storage::F32,
                        .inputs = model.inputs,
                        .outputs = model.outputs,
                        .training_fields = model.training_fields,
                        .loss = model.loss};
  options.threads = 1;
  for (const auto* fields : {&model.inputs, &model.training_fields})
    for (const loop::Argument& field : *fields)
      options.data[field.name] = {library.storage_of(field), element_count(field.type.shape)};

  schedule::SharedArena arena;
  std::set<int64_t> written;
  const auto plan = [&](const Graph& graph, int64_t batch, schedule::SharedArena& shared) {
    options.batch = batch;
    return schedule::make_plan(graph, options, cpu.target, &shared);
  };
  const auto entry = [&](const schedule::Plan& chosen, const Graph& graph, int64_t batch) {
    require_memory(chosen.arena_bytes);
    loop::Entry result{schedule::to_loops(chosen), batch};
    add_initial_values(library, model, graph, result.program, written);
    return result;
  };
  // The first program lays out the weights. Training must, to give the bits of `nnc train`.
  if (const auto& step = model.training_step)
    library.train = entry(plan(*step, model.training_batch, arena), *step, model.training_batch);
  const schedule::Plan one = plan(model.prediction, 1, arena);
  library.predict_one = entry(one, model.prediction, 1);

  int64_t fewest_batched = 1;
  if (const int64_t batch = model.prediction_batch; batch > 1) {
    schedule::SharedArena larger = arena;
    const schedule::Plan many = plan(model.prediction, batch, larger);
    // A batch costs the same however short it is.
    const double cost_in_examples = many.cycles / std::max(one.cycles, 1.0);
    if (larger.bytes <= harmless_growth * arena.bytes || cost_in_examples * worthwhile_speedup <= batch) {
      arena = std::move(larger);
      library.predict_many = entry(many, model.prediction, batch);
      fewest_batched = static_cast<int64_t>(std::ceil(cost_in_examples));
    }
  }
  library.arena_bytes = arena.bytes;
  if (library.predict_one.program.find(caller::first_place)) {
    library.examples_drawn = library.arena_bytes;
    library.arena_bytes += struct_alignment;
  }
  require_linkable(library);

  std::string code = codegen::emit_library(library, fewest_batched, cpu);
  if (container == Container::Archive) code = codegen::to_archive(code, model.name);
  if (container == Container::SharedLibrary) code = codegen::to_shared_library(code, cpu);
  return {std::move(code), c_header(library, model.accessible, describe(cpu)), describe(cpu), library.arena_bytes};
}

}  // namespace nnc
