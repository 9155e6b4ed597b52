// The batch as groups of examples. A sum over groups is split by shapes alone, so threads never change its bits.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/passes.h"

namespace nnc::schedule {
namespace {

/// Whatever has examples gains the groups as its first axis or dimension.
void cut_into_groups(Kernel& kernel, const Buffers& buffers, Groups groups) {
  const auto examples = std::ranges::find(kernel.axes, example_var, &Axis::var);
  if (examples == kernel.axes.end()) return;
  examples->extent = groups.size;
  kernel.axes.insert(kernel.axes.begin(), {group_var, groups.count, examples->reduced});

  const auto cut = [&](Access& access) {
    if (!buffers[access.buffer].is_grouped()) return;
    access.index.insert(access.index.begin(), access.uses(example_var) ? Affine::of(group_var) : 0);
    if (access.indirect) ++*access.indirect;
  };
  const Substitution position{{example_var, Affine::of(group_var) * groups.size + Affine::of(example_var)}};
  for (Expr& expr : kernel.exprs) {
    if (auto* index = std::get_if<Affine>(&expr.what)) *index = substitute(*index, position);
    if (auto* load = std::get_if<Access>(&expr.what)) cut(*load);
  }
  for (Store& store : kernel.stores) cut(store.access);
}

void cut_into_groups(Buffer& buffer, Groups groups) {
  if (!buffer.has_examples()) return;
  buffer.shape[*buffer.dimension_of(AxisKind::Example)] = groups.size;
  buffer.shape.insert(buffer.shape.begin(), groups.count);
  buffer.dimensions.insert(buffer.dimensions.begin(), AxisKind::Group);
}

/// A group can add its share while its operands are still in its cache. That pays if the totals are the smaller.
bool is_worth_splitting(const Kernel& kernel, Groups groups) {
  double totals = 1;
  for (const Axis& axis : kernel.axes) totals *= axis.reduced ? 1 : static_cast<double>(axis.extent);
  double operands = 0;
  const std::vector<bool> in_term = kernel.in_term();
  for (size_t id = 0; id < in_term.size(); ++id)
    if (const Access* load = kernel.exprs[id].load(); load && in_term[id])
      operands += elements_touched(kernel.axes, *load);
  return groups.count > 1 && totals * static_cast<double>(groups.count) <= operands;
}

/// Splits a sum over groups into each group's share and the sum of the shares. Along a chain of parts that are all
/// split, each group adds to its own earlier share, and only the last part's shares are summed.
class SumSplitter {
 public:
  explicit SumSplitter(Buffers& buffers, PerBuffer<int> stores) : buffers_(buffers), stores_(std::move(stores)) {}

  void split(Kernel sum, Steps<Kernel>& steps) {
    std::vector<Axis> axes = sum.parallel_axes();
    axes.insert(axes.begin(), sum.axes.front());
    const Access shares = buffers_.allocate("", DType::Float, axes);
    const ExprId total = sum.total();

    Kernel share = sum;
    share.axes.front().reduced = false;
    share.stores = {{shares, total}};
    if (const std::optional<Access> earlier = earlier_shares(sum)) {
      share.exprs[share.exprs[total].args[0]].what = *earlier;
      sum.exprs[total].args.clear();
    } else {
      share.exprs[total].args.clear();
    }
    prune(share);
    steps.emplace_back(std::move(share));

    sum.axes = axes;
    sum.reduction->factors = {sum.add({shares, DType::Float})};
    prune(sum);
    const Store& store = sum.stores[0];
    if (sum.exprs[store.value] == Expr{Total{}} && store.access.is_whole() && stores_[store.access.buffer] == 1 &&
        buffers_[store.access.buffer].kind == Buffer::Kind::Temporary)
      parts_[store.access.buffer] = {store.access, shares};
    steps.emplace_back(std::move(sum));
  }

 private:
  /// A buffer that is nothing but the sum of its shares.
  struct Part {
    Access whole, shares;
  };

  [[nodiscard]] std::optional<Access> earlier_shares(const Kernel& sum) const {
    const std::vector<ExprId>& earlier = sum.exprs[sum.total()].args;
    const Access* load = earlier.empty() ? nullptr : sum.exprs[earlier[0]].load();
    const auto part = load ? parts_.find(load->buffer) : parts_.end();
    if (part == parts_.end()) return std::nullopt;
    return substitute(part->second.shares, vars_of(part->second.whole, *load));
  }

  Buffers& buffers_;
  PerBuffer<int> stores_;
  std::map<BufferId, Part> parts_;
};

}  // namespace

Grouped group_batch(Fused fused, const Machine& machine, Groups groups) {
  Grouped plan{{machine, groups, std::move(fused.buffers)}};
  for (const BufferId id : plan.buffers.ids()) cut_into_groups(plan.buffers[id], groups);
  SumSplitter splitter(plan.buffers, count_stores(fused.steps));
  plan.steps = expand_kernels<Kernel>(std::move(fused.steps), [&](Kernel kernel, Steps<Kernel>& steps) {
    cut_into_groups(kernel, plan.buffers, groups);
    const Axis* group = kernel.find_axis(group_var);
    if (group && group->reduced && plan.machine.judge.pays(is_worth_splitting(kernel, groups))) {
      splitter.split(std::move(kernel), steps);
    } else {
      steps.emplace_back(std::move(kernel));
    }
  });
  plan.steps = without_dead_stores(std::move(plan.steps), plan.buffers);
  return plan;
}

}  // namespace nnc::schedule
