// Fusion on the side of stores. A chain of sums becomes one reduction, and pads and concats write in place.
#include <algorithm>
#include <unordered_map>

#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

const Expr& stored_value(const Kernel& kernel) { return kernel.exprs[kernel.stores[0].value]; }

bool stores_total_sum(const Kernel& kernel) {
  return kernel.reduction && kernel.reduction->kind == op::Reduction::Sum && stored_value(kernel).is_total();
}

/// The earlier part that a kernel adds its sum to, if any.
const Expr* earlier_part(const Kernel& kernel) {
  const Expr& total = stored_value(kernel);
  return total.args.empty() ? nullptr : &kernel.exprs[total.args[0]];
}

/// The load that is all that a kernel copies or sums.
const Access* sole_operand(const Kernel& kernel) {
  if (kernel.is_product() || (kernel.reduction && !stores_total_sum(kernel)) || kernel.stores[0].row) return nullptr;
  const Access* load = kernel.exprs[kernel.reduction ? kernel.reduction->factors[0] : kernel.stores[0].value].load();
  return load && !load->indirect ? load : nullptr;
}

/// Works through the steps of one loop, or those outside all. Every kernel has one store at this point.
class Forwarding {
 public:
  Forwarding(const Buffers& buffers, const Judge& judge, const PerBuffer<int>& loads, PerBuffer<int>& stores)
      : buffers_(buffers), judge_(judge), loads_(loads), stores_(stores) {}

  void run(Steps<Kernel>& steps) {
    for (Step<Kernel>& step : std::exchange(steps, {})) {
      if (auto* loop = std::get_if<Repeated<Kernel>>(&step)) {
        Forwarding(buffers_, judge_, loads_, stores_).run(loop->body);
        steps_.emplace_back(std::move(step));
      } else {
        add(std::get<Kernel>(std::move(step)));
      }
    }
    for (std::optional<Step<Kernel>>& step : steps_)
      if (step) steps.push_back(std::move(*step));
  }

 private:
  void add(Kernel kernel) {
    const Access* load = sole_operand(kernel);
    if (load && is_forwardable(kernel, *load) && judge_.pays(true) &&
        (kernel.reduction ? forward_sum(kernel, *load) : forward(kernel, *load))) {
      --stores_[kernel.stores[0].access.buffer];
    } else {
      append(std::move(kernel));
    }
  }

  void append(Kernel kernel) {
    writers_[kernel.stores[0].access.buffer].push_back(steps_.size());
    steps_.emplace_back(std::move(kernel));
  }

  void append_new(Kernel kernel) {
    ++stores_[kernel.stores[0].access.buffer];
    append(std::move(kernel));
  }

  Kernel& kernel_at(size_t position) { return std::get<Kernel>(*steps_[position]); }

  /// Whether the buffer is written by these steps alone, and read once.
  bool is_local(BufferId buffer) {
    return buffers_[buffer].kind == Buffer::Kind::Temporary && loads_[buffer] == 1 &&
           stores_[buffer] == std::ssize(writers_[buffer]);
  }

  /// The reader must take each element once. Variables wait for their readers, and examples' results for a layout.
  bool is_forwardable(const Kernel& reader, const Access& load) {
    const Buffer& destination = buffers_[reader.stores[0].access.buffer];
    if (destination.kind == Buffer::Kind::Variable || destination.is_examples_result()) return false;
    size_t axes_read = 0;
    for (int dim = 0; dim < std::ssize(load.index); ++dim) {
      const int64_t size = buffers_[load.buffer].shape[dim];
      const std::optional<Var> var = load.index[dim].plain();
      const Axis* axis = var ? reader.find_axis(*var) : nullptr;
      if (var ? load.dimension_of(*var) != dim || (axis && axis->extent != size) : size != 1) return false;
      axes_read += axis ? 1 : 0;
    }
    return axes_read == reader.axes.size() && is_local(load.buffer);
  }

  /// Moves the writers to the reader's place, storing where it did.
  bool forward(const Kernel& reader, const Access& load, bool accumulates = false) {
    const Store& destination = reader.stores[0];
    const auto row_dim = [&](const Store& store) {
      const std::optional<Var> var = load.index[*store.access.indirect].plain();
      const std::optional<int> dim = var ? destination.access.dimension_of(*var) : std::nullopt;
      return dim && destination.access.index[*dim].coefficient(*var) == 1 ? dim : std::nullopt;
    };
    const std::vector<size_t> writers = writers_[load.buffer];
    for (size_t position : writers)
      if (const Store& store = kernel_at(position).stores[0]; store.row && !row_dim(store)) return false;

    if (accumulates) append_new(start_of_sum(reader, destination.access, reader.axes));
    accumulates = accumulates || destination.accumulates;
    for (size_t position : writers) {
      Kernel writer = std::get<Kernel>(*std::exchange(steps_[position], std::nullopt));
      if (accumulates && stored_value(writer).is_zero()) continue;
      Store& store = writer.stores[0];
      const std::optional<int> indirect = store.row ? row_dim(store) : std::nullopt;
      store.access = substitute(destination.access, vars_of(load, store.access));
      store.access.indirect = indirect;
      store.accumulates = store.accumulates || accumulates;
      append_new(std::move(writer));
    }
    return true;
  }

  bool forward_sum(const Kernel& reader, const Access& load) {
    const std::vector<size_t>& writers = writers_[load.buffer];
    if (std::ranges::any_of(writers, [&](size_t position) { return kernel_at(position).stores[0].row.has_value(); }))
      return forward(reader, load, true);
    if (writers.size() != 1) return false;
    Kernel& writer = kernel_at(writers[0]);
    const Access stored = writer.stores[0].access;
    if (!std::ranges::all_of(writer.axes,
                             [&](const Axis& axis) { return axis.reduced || stored.dimension_of(axis.var); }))
      return false;
    if (!stores_total_sum(writer) || earlier_part(writer)) return false;

    const Substitution vars = vars_of(load, stored);
    const Access destination = substitute(reader.stores[0].access, vars);
    for (Axis& axis : writer.axes) axis.reduced = !destination.uses(axis.var);
    if (const Expr* earlier = earlier_part(reader)) {
      const ExprId start = writer.add({substitute(*earlier->load(), vars), earlier->dtype});
      writer.stores[0].value = writer.add({Total{}, earlier->dtype, {start}});
      prune(writer);
    }
    return forward(reader, load);
  }

  const Buffers& buffers_;
  const Judge& judge_;
  const PerBuffer<int>& loads_;
  PerBuffer<int>& stores_;
  std::unordered_map<BufferId, std::vector<size_t>> writers_;
  std::vector<std::optional<Step<Kernel>>> steps_;
};

/// A reduction over no axis is element-wise.
void drop_empty_reduction(Kernel& kernel) {
  if (!kernel.reduction || std::ranges::any_of(kernel.axes, &Axis::reduced)) return;
  const std::vector<ExprId> factors = kernel.reduction->factors;
  kernel.stores[0].value = kernel.is_product() ? kernel.add({op::Elementwise::Mul, DType::Float, factors}) : factors[0];
  kernel.reduction.reset();
  prune(kernel);
}

}  // namespace

Fused forward_stores(Fused plan, const Machine& machine) {
  const PerBuffer<int> loads = count_loads(plan.steps);
  PerBuffer<int> stores = count_stores(plan.steps);
  Forwarding(plan.buffers, machine.judge, loads, stores).run(plan.steps);
  for_each_kernel(plan.steps, [](Kernel& kernel, const Nest&) { drop_empty_reduction(kernel); });
  return plan;
}

}  // namespace nnc::schedule
