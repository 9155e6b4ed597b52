// Fusion on the side of loads: a value that is cheap, or read once, is computed where it is read.
#include <algorithm>
#include <set>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

double points(const Kernel& kernel, const Nest& nest) {
  double count = passes(nest);
  for (const Axis& axis : kernel.axes) count *= static_cast<double>(axis.extent);
  return count;
}

struct Reader {
  bool can_inline = true;
  double points = 0;
  Nest nest;
};

class Inliner {
 public:
  Inliner(Fused& plan, const Machine& machine) : plan_(plan), machine_(machine), stores_(count_stores(plan.steps)) {
    for_each_kernel(plan.steps, [&](const Kernel& kernel, const Nest& nest) {
      if (kernel.reduction) totals_.insert(kernel.stores[0].access.buffer);
      for (const Expr& expr : kernel.exprs)
        if (expr.load()) uses_[expr.load()->buffer].push_back({accepts(kernel, expr), points(kernel, nest), nest});
    });
  }

  void run() {
    for_each_kernel(plan_.steps, [&](Kernel& kernel, const Nest& nest) {
      kernel = rewrite(kernel, {}, [&](Kernel& into, const Expr& load) { return definition(into, kernel, load); });
      if (can_inline(kernel) && machine_.judge.pays(pays_to_inline(kernel, nest)))
        definitions_[kernel.stores[0].access.buffer] = &kernel;
    });
  }

 private:
  /// A product would compute its operands again for every tile. A copy to a variable or to examples' results stays one.
  [[nodiscard]] bool accepts(const Kernel& reader, const Expr& load) const {
    const Buffer& destination = plan_.buffers[reader.stores[0].access.buffer];
    return !reader.is_product() && !load.load()->indirect && destination.kind != Buffer::Kind::Variable &&
           !destination.is_examples_result();
  }

  std::optional<ExprId> definition(Kernel& into, const Kernel& reader, const Expr& load) {
    const Kernel* producer = definitions_[load.load()->buffer];
    if (!producer || !accepts(reader, load)) return std::nullopt;
    const Store& store = producer->stores[0];
    return append_exprs(into, *producer, vars_of(store.access, *load.load()))[store.value];
  }

  /// Whether the kernel's expression is all there is to know about its buffer.
  bool can_inline(const Kernel& kernel) {
    const Store& store = kernel.stores[0];
    return !kernel.reduction && plan_.buffers[store.access.buffer].kind == Buffer::Kind::Temporary &&
           stores_[store.access.buffer] == 1 && !store.accumulates && store.access.is_whole() &&
           kernel.exprs.size() <= machine_.fusion.most_inlined_exprs;
  }

  bool pays_to_inline(const Kernel& kernel, const Nest& nest) {
    double cycles = 0;
    bool loads = false;
    for (const Expr& expr : kernel.exprs) {
      if (expr.load() && expr.load()->indirect) return false;
      cycles += operation_cycles(machine_, expr);
      loads |= expr.load() != nullptr;
    }
    const bool is_cheap = cycles <= machine_.fusion.cheap;
    if (!loads && is_cheap) return true;

    const BufferId buffer = kernel.stores[0].access.buffer;
    const std::vector<Reader>& uses = uses_[buffer];
    const auto is_within_reach = [&](const Reader& use) {
      return use.can_inline && use.nest.size() >= nest.size() && std::equal(nest.begin(), nest.end(), use.nest.begin());
    };
    if (!std::ranges::all_of(uses, is_within_reach)) return false;
    if (std::ranges::any_of(uses, [&](const Reader& use) { return use.points > points(kernel, nest); })) return false;
    if (uses.size() == 1) return true;
    const auto is_whole_load = [&](const Expr& expr) {
      return expr.load() &&
             std::ranges::all_of(kernel.axes, [&](const Axis& axis) { return expr.load()->uses(axis.var); });
    };
    // A reduction's only reader is computed once for nothing, as its epilogue.
    const auto is_fresh_total = [&](const Expr& expr) {
      return is_whole_load(expr) && totals_.contains(expr.load()->buffer) && uses_[expr.load()->buffer].size() == 1;
    };
    if (std::ranges::any_of(kernel.exprs, is_fresh_total)) return false;
    return is_cheap &&
           (std::ranges::count_if(kernel.exprs, is_whole_load) <= 1 || plan_.buffers[buffer].dtype == DType::Bool);
  }

  Fused& plan_;
  const Machine& machine_;
  PerBuffer<std::vector<Reader>> uses_{plan_.buffers};
  PerBuffer<int> stores_;
  std::set<BufferId> totals_;
  PerBuffer<const Kernel*> definitions_;
};

}  // namespace

Fused inline_producers(Fused plan, const Machine& machine) {
  Inliner(plan, machine).run();
  plan.steps = without_dead_stores(std::move(plan.steps), plan.buffers);
  return plan;
}

}  // namespace nnc::schedule
