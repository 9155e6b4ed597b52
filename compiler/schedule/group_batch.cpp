// The batch as groups of members. A sum over groups is split by shapes alone, so threads never change its bits.
#include <algorithm>

#include "compiler/schedule/cost.h"
#include "compiler/schedule/steps.h"

namespace nnc::schedule {
namespace {

void resize(Kernel& kernel, const Plan& plan) {
  for (Axis& axis : kernel.axes) {
    if (axis.var == group_var) axis.extent = plan.groups;
    if (axis.var == member_var) axis.extent = plan.members;
  }
  for (Expr& expr : kernel.exprs)
    if (auto* position = std::get_if<Affine>(&expr.what); position && position->coefficient(group_var) != 0)
      *position = Affine::of(group_var) * plan.members + Affine::of(member_var);
}

/// A group can add its share while its operands are still in its cache. That pays if the totals are the smaller.
bool is_worth_splitting(const Kernel& kernel) {
  const Axis* group = kernel.find_axis(group_var);
  if (!group || !group->reduced || group->extent == 1) return false;
  double totals = 1;
  for (const Axis& axis : kernel.axes) totals *= axis.reduced ? 1 : static_cast<double>(axis.extent);
  double operands = 0;
  const std::vector<bool> in_term = kernel.in_term();
  for (size_t id = 0; id < in_term.size(); ++id)
    if (const Access* load = kernel.exprs[id].load(); load && in_term[id]) operands += elements_touched(kernel, *load);
  return totals * static_cast<double>(group->extent) <= operands;
}

void split_sum(Plan& plan, Kernel kernel, Block& block) {
  std::vector<Axis> axes{{group_var, plan.groups}};
  std::ranges::remove_copy_if(kernel.axes, std::back_inserter(axes), &Axis::reduced);
  const Access shares = plan.allocate("", DType::Float, axes);

  Kernel share = kernel;
  for (Axis& axis : share.axes) axis.reduced = axis.reduced && axis.var != group_var;
  share.stores = {{shares, share.add({Total{}, DType::Float})}};
  prune(share);
  block.emplace_back(std::move(share));

  kernel.axes = axes;
  kernel.axes[0].reduced = true;
  kernel.reduction->factors = {kernel.add({shares, DType::Float})};
  prune(kernel);
  block.emplace_back(std::move(kernel));
}

}  // namespace

void group_batch(Plan& plan, int64_t batch, int64_t members) {
  plan.members = members;
  plan.groups = ceil_div(batch, members);
  for (Buffer& buffer : plan.buffers) {
    if (buffer.grouped) buffer.shape[0] = plan.groups;
    if (buffer.member_dim) buffer.shape[*buffer.member_dim] = members;
  }
  expand_kernels(plan.steps, [&](Kernel kernel, Block& block) {
    resize(kernel, plan);
    is_worth_splitting(kernel) ? split_sum(plan, std::move(kernel), block)
                               : void(block.emplace_back(std::move(kernel)));
  });
}

}  // namespace nnc::schedule
