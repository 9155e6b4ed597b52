// Fusion on the side of loads: a value that is cheap, or read once, is computed where it is read.
#include <algorithm>
#include <set>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

// About what storing a value and loading it again would cost.
constexpr double cheap_cycles = 2;

// Keeps a long chain from making one huge loop body.
constexpr size_t most_exprs = 96;

double points(const Kernel& kernel, const Nest& nest) {
  double count = passes(nest);
  for (const Axis& axis : kernel.axes) count *= static_cast<double>(axis.extent);
  return count;
}

struct Use {
  bool can_inline = true;
  double points = 0;
  Nest nest;
};

class Inliner {
 public:
  explicit Inliner(Plan& plan) : plan_(plan), uses_(plan), stores_(count_stores(plan)), definitions_(plan) {
    for_each_kernel(plan.steps, [&](const Kernel& kernel, const Nest& nest) {
      if (kernel.reduction) totals_.insert(kernel.stores[0].access.buffer);
      for (const Expr& expr : kernel.exprs)
        if (expr.load()) uses_[expr.load()->buffer].push_back({accepts(kernel, expr), points(kernel, nest), nest});
    });
  }

  void run() {
    for_each_kernel(plan_.steps, [&](Kernel& kernel, const Nest& nest) {
      kernel = rewrite(kernel, {}, [&](Kernel& into, const Expr& load) { return definition(into, kernel, load); });
      if (is_inlined(kernel, nest)) definitions_[kernel.stores[0].access.buffer] = &kernel;
    });
  }

 private:
  /// A product would compute its operands again for every tile. A copy to a variable or to examples' results stays one.
  [[nodiscard]] bool accepts(const Kernel& reader, const Expr& load) const {
    const Buffer& destination = plan_[reader.stores[0].access.buffer];
    return !reader.is_product() && !load.load()->indirect && destination.kind != Buffer::Kind::Variable &&
           !destination.is_examples_result();
  }

  std::optional<ExprId> definition(Kernel& into, const Kernel& reader, const Expr& load) {
    const Kernel* producer = definitions_[load.load()->buffer];
    if (!producer || !accepts(reader, load)) return std::nullopt;
    const Store& store = producer->stores[0];
    return append_exprs(into, *producer, vars_of(store.access, *load.load()))[store.value];
  }

  bool is_inlined(const Kernel& kernel, const Nest& nest) {
    const Store& store = kernel.stores[0];
    const Buffer& buffer = plan_[store.access.buffer];
    if (kernel.reduction || buffer.kind != Buffer::Kind::Temporary || stores_[store.access.buffer] != 1 ||
        store.accumulates || !store.access.is_whole() || kernel.exprs.size() > most_exprs)
      return false;

    double cycles = 0;
    bool loads = false;
    for (const Expr& expr : kernel.exprs) {
      if (expr.load() && expr.load()->indirect) return false;
      cycles += expr.load() ? 0 : operation_cycles(expr);
      loads |= expr.load() != nullptr;
    }
    if (!loads && cycles <= cheap_cycles) return true;

    const std::vector<Use>& uses = uses_[store.access.buffer];
    const auto is_within_reach = [&](const Use& use) {
      return use.can_inline && use.nest.size() >= nest.size() && std::equal(nest.begin(), nest.end(), use.nest.begin());
    };
    if (!std::ranges::all_of(uses, is_within_reach)) return false;
    if (std::ranges::any_of(uses, [&](const Use& use) { return use.points > points(kernel, nest); })) return false;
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
    return cycles <= cheap_cycles &&
           (std::ranges::count_if(kernel.exprs, is_whole_load) <= 1 || buffer.dtype == DType::Bool);
  }

  Plan& plan_;
  PerBuffer<std::vector<Use>> uses_;
  PerBuffer<int> stores_;
  std::set<BufferId> totals_;
  PerBuffer<const Kernel*> definitions_;
};

}  // namespace

void inline_producers(Plan& plan) {
  Inliner(plan).run();
  drop_dead_stores(plan);
}

void drop_dead_stores(Plan& plan) {
  PerBuffer<int> loads = count_loads(plan);
  std::vector<Kernel*> kernels;
  for_each_kernel(plan.steps, [&](Kernel& kernel, const Nest&) { kernels.push_back(&kernel); });
  std::ranges::reverse(kernels);
  for (Kernel* kernel : kernels) {
    const auto count = [&](int change) {
      kernel->for_each_access([&](const Access& access, bool writes) { loads[access.buffer] += writes ? 0 : change; });
    };
    const auto is_dead = [&](const Store& store) {
      return plan[store.access.buffer].is_internal() && loads[store.access.buffer] == 0;
    };
    if (std::erase_if(kernel->stores, is_dead) == 0) continue;
    count(-1);
    if (kernel->stores.empty()) kernel->reduction.reset();
    prune(*kernel);
    count(1);
  }
  expand_kernels(plan.steps, [](Kernel kernel, Block& block) {
    if (!kernel.stores.empty()) block.emplace_back(std::move(kernel));
  });
}

}  // namespace nnc::schedule
