#include "tests/support/compiled/run.h"

#include <cstdlib>
#include <list>
#include <numeric>

#include "compiler/frontend/frontend.h"

namespace nnc::testing {

// Tests leave nothing in the user's cache.
static const int no_cache = setenv("NNC_CACHE_DIR", "", 1);

Model model_of(const std::string& text) {
  return frontend::elaborate(std::make_shared<Source>(Source{"model.nn", text}), {}, frontend::Mode::Training);
}

Batch run_compiled(const Graph& graph, const Batch& inputs, size_t examples, const Options& options,
                   runtime::Ranks& ranks) {
  Executable executable(graph, with_double_fields(graph, options), ranks);
  return run(executable, graph, inputs, examples);
}

Options with_double_fields(const Graph& graph, Options options) {
  for (ValueId id : graph.inputs())
    if (const auto& input = std::get<op::Input>(graph[id].op); input.role == op::Role::Data)
      options.data[input.name] = {Storage::F64, element_count(input.type.shape)};
  return options;
}

Batch run(Executable& executable, const Graph& graph, const Batch& inputs, size_t examples) {
  std::list<std::vector<double>> fields;
  Counters counters;
  for (const auto& [name, tensors] : inputs) {
    std::vector<double>& values = fields.emplace_back();
    for (const Tensor& tensor : tensors) values.insert(values.end(), tensor.values.begin(), tensor.values.end());
    executable.bind(name, values.data());
    if (executable.has(name)) executable.write(executable.find(name), std::span<const double>(values));
    for (const auto& [counter, member] : counter_members)
      if (name == counter) counters.*member = static_cast<int32_t>(values[0]);
  }
  std::vector<int32_t> rows(examples);
  std::iota(rows.begin(), rows.end(), 0);
  executable.run(rows, counters);

  Batch outputs;
  for (const auto& [name, value] : graph.outputs) {
    const Shape& shape = graph[value].type.shape;
    const int64_t size = element_count(shape);
    std::vector<double> values(size * (graph[value].per_example ? examples : 1));
    executable.read(executable.find(name), std::span(values));
    for (auto first = values.begin(); first != values.end(); first += size)
      outputs[name].push_back({shape, {first, first + size}});
  }
  return outputs;
}

std::vector<std::string> runnable_cpus() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return {"", "haswell", "x86-64"};
  return {"", "x86-64"};
#else
  return {"", "generic"};
#endif
}

}  // namespace nnc::testing
