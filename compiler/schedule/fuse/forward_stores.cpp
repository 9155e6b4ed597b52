// Fusion on the side of stores. A chain of sums becomes one reduction, and pads and concats write in place.
#include <algorithm>

#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

bool stores_total_sum(const Kernel& kernel) {
  return kernel.reduction && kernel.reduction->kind == op::Reduction::Sum &&
         std::holds_alternative<Total>(kernel.exprs[kernel.stores[0].value].what);
}

bool stores_zero(const Kernel& kernel) {
  const Expr& value = kernel.exprs[kernel.stores[0].value];
  return value == number(0, value.dtype);
}

/// The load that is all that a kernel copies or sums.
const Access* sole_operand(const Kernel& kernel) {
  if (kernel.is_product() || (kernel.reduction && !stores_total_sum(kernel)) || kernel.stores[0].row) return nullptr;
  const Access* load = kernel.exprs[kernel.reduction ? kernel.reduction->factors[0] : kernel.stores[0].value].load();
  return load && !load->indirect ? load : nullptr;
}

/// Works through one block. Every kernel has one store at this point.
class Forwarding {
 public:
  Forwarding(Plan& plan, PerBuffer<int>& loads, PerBuffer<int>& stores)
      : plan_(plan), loads_(loads), stores_(stores), writers_(plan) {}

  void run(Block& block) {
    for (Step& step : std::exchange(block, {})) {
      if (auto* loop = std::get_if<Loop>(&step)) {
        Forwarding(plan_, loads_, stores_).run(loop->body);
        steps_.emplace_back(std::move(step));
      } else {
        add(std::get<Kernel>(std::move(step)));
      }
    }
    for (std::optional<Step>& step : steps_)
      if (step) block.push_back(std::move(*step));
  }

 private:
  void add(Kernel kernel) {
    const Access* load = sole_operand(kernel);
    if (load && is_forwardable(kernel, *load) &&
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

  /// Whether the buffer is written in this block alone, and read once.
  bool is_local(BufferId buffer) {
    return plan_[buffer].kind == Buffer::Kind::Temporary && loads_[buffer] == 1 &&
           stores_[buffer] == std::ssize(writers_[buffer]);
  }

  /// The reader must take each element once. Variables wait for their readers, and examples' results for a layout.
  bool is_forwardable(const Kernel& reader, const Access& load) {
    const Buffer& destination = plan_[reader.stores[0].access.buffer];
    if (destination.kind == Buffer::Kind::Variable || destination.is_examples_result()) return false;
    size_t axes_read = 0;
    for (int dim = 0; dim < std::ssize(load.index); ++dim) {
      const int64_t size = plan_[load.buffer].shape[dim];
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

    if (accumulates) append_new(zero_fill(destination.access, plan_[load.buffer].dtype, reader.axes, reader.origin));
    accumulates = accumulates || destination.accumulates;
    for (size_t position : writers) {
      Kernel writer = std::get<Kernel>(*std::exchange(steps_[position], std::nullopt));
      if (accumulates && stores_zero(writer)) continue;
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
    if (!stores_total_sum(writer)) return adds_products(load.buffer) && distribute(reader, load);

    const Access destination = substitute(reader.stores[0].access, vars_of(load, stored));
    for (Axis& axis : writer.axes) axis.reduced = !destination.uses(axis.var);
    return forward(reader, load);
  }

  /// Whether a buffer is a product, or a sum of buffers among which there is one, that nothing else needs.
  bool adds_products(BufferId buffer) {
    if (!is_local(buffer) || writers_[buffer].size() != 1) return false;
    const Kernel& writer = kernel_at(writers_[buffer][0]);
    const Expr& value = writer.exprs[writer.stores[0].value];
    const auto is_load = [&](ExprId arg) { return writer.exprs[arg].load() && writer.exprs[arg].args.empty(); };
    const auto has_product = [&](ExprId arg) { return adds_products(writer.exprs[arg].load()->buffer); };
    return writer.is_product() ||
           (value.is(op::Elementwise::Add) && value.args[0] != value.args[1] &&
            std::ranges::all_of(value.args, is_load) && std::ranges::any_of(value.args, has_product));
  }

  /// sum(a + b) = sum(a) + sum(b), so that a weight used twice in a scan never has a gradient for every time.
  bool distribute(const Kernel& reader, const Access& load) {
    const Kernel writer = std::get<Kernel>(*std::exchange(steps_[writers_[load.buffer][0]], std::nullopt));
    const Substitution vars = vars_of(writer.stores[0].access, load);
    Kernel total{.axes = reader.axes, .origin = reader.origin};
    std::erase_if(total.axes, [](const Axis& axis) { return axis.reduced; });
    std::ranges::sort(total.axes, {}, &Axis::var);

    Expr addition = writer.exprs[writer.stores[0].value];
    for (ExprId& arg : addition.args) {
      Kernel part = reader;
      part.exprs[part.reduction->factors[0]].what = substitute(*writer.exprs[arg].load(), vars);
      const Access& partial = part.stores[0].access = plan_.allocate("", addition.dtype, total.axes);
      part.stores[0].accumulates = false;
      arg = total.add({partial, addition.dtype});
      loads_[partial.buffer] = stores_[partial.buffer] = 1;
      add(std::move(part));
    }
    total.stores = reader.stores;
    total.stores[0].value = total.add(addition);
    append_new(std::move(total));
    return true;
  }

  Plan& plan_;
  PerBuffer<int>& loads_;
  PerBuffer<int>& stores_;
  PerBuffer<std::vector<size_t>> writers_;
  std::vector<std::optional<Step>> steps_;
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

void forward_stores(Plan& plan) {
  PerBuffer<int> loads = count_loads(plan);
  PerBuffer<int> stores = count_stores(plan);
  Forwarding(plan, loads, stores).run(plan.steps);
  for_each_kernel(plan.steps, [](Kernel& kernel, const Nest&) { drop_empty_reduction(kernel); });
}

}  // namespace nnc::schedule
