#include "compiler/standalone/standalone.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/codegen/codegen.h"
#include "compiler/pipeline.h"
#include "compiler/schedule/schedule.h"
#include "compiler/standalone/c_header.h"
#include "ir/caller.h"

namespace nnc {
namespace {

/// Adds what `init` must write for one program, unless an earlier one has the same variable.
void add_initial_values(loop::Library& library, const StandaloneModel& model, const Graph& graph,
                        const loop::Program& program, std::set<int64_t>& written) {
  const auto add = [&](const std::string& name, const std::vector<double>& values) {
    const loop::Export* tensor = program.find(name);
    const bool is_zero = std::ranges::all_of(values, [](double value) { return value == 0; });
    if (tensor && written.insert(tensor->offset).second && !is_zero)
      library.initial.push_back({tensor->offset, to_bytes(*tensor, values)});
  };
  std::vector<double> rows(element_count(program.find(caller::rows)->shape));
  std::iota(rows.begin(), rows.end(), 0);
  add(caller::rows, rows);
  for (const auto& [name, member] : counter_members)
    add(caller::counter(name), {static_cast<double>(model.counters.*member)});
  for (ValueId id : graph.inputs())
    if (const auto& input = std::get<op::Input>(graph[id].op); input.role == op::Role::Variable)
      add(input.name, model.value_of_variable(input.name));
}

}  // namespace

StandaloneFiles compile_standalone(const StandaloneModel& model, Options options, Container container) {
  const codegen::Cpu cpu = codegen::find_cpu(options.triple, options.cpu);
  loop::Library library{.name = model.name,
                        .floats = options.precision == Precision::F64 ? Storage::F64 : Storage::F32,
                        .inputs = model.inputs,
                        .targets = model.targets,
                        .outputs = model.outputs,
                        .loss = model.loss};
  options.threads = 1;
  for (const auto* fields : {&model.inputs, &model.targets})
    for (const loop::Argument& field : *fields)
      options.data[field.name] = {library.storage_of(field), element_count(field.type.shape)};

  schedule::SharedArena arena;
  std::set<int64_t> written;
  const auto add_entry = [&](const Graph& graph, int64_t batch) {
    options.batch = batch;
    const schedule::Plan plan = schedule::make_plan(graph, options, cpu.target, &arena);
    require_memory(plan.arena_bytes);
    loop::Entry entry{schedule::to_loops(plan), batch};
    add_initial_values(library, model, graph, entry.program, written);
    return entry;
  };
  // The first program lays out the weights. Training must, to give the bits of `nnc train`.
  if (model.training_step) library.train = add_entry(*model.training_step, model.training_batch);
  library.predict_one = add_entry(model.prediction, 1);
  library.predict_many = add_entry(model.prediction, model.prediction_batch);
  library.arena_bytes = arena.bytes;

  std::string code = codegen::emit_library(library, cpu);
  if (container == Container::Archive) code = codegen::to_archive(code, model.name);
  if (container == Container::SharedLibrary) code = codegen::to_shared_library(code, cpu);
  return {std::move(code), c_header(library, model.accessible, describe(cpu)), describe(cpu), library.arena_bytes};
}

}  // namespace nnc
