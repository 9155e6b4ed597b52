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

/// Splits sums over groups. Where several such sums are only added up, each group adds its own shares first.
class SumSplitter {
 public:
  explicit SumSplitter(Plan& plan) : plan_(plan), stores_(count_stores(plan)) {}

  void split(Kernel kernel, Block& block) {
    std::vector<Axis> axes{{group_var, plan_.groups}};
    std::ranges::remove_copy_if(kernel.axes, std::back_inserter(axes), &Axis::reduced);
    const Access shares = plan_.allocate("", DType::Float, axes);
    const ExprId total = kernel.add({Total{}, DType::Float});
    const ExprId sum = widest_sum(kernel, total);

    Kernel share = kernel;
    for (Axis& axis : share.axes) axis.reduced = axis.reduced && axis.var != group_var;
    const std::vector<bool> in_term = share.in_term();
    for (size_t id = 0; id < in_term.size(); ++id)
      if (const Plain* plain = plain_sum(share.exprs[id]); plain && !in_term[id])
        share.exprs[id].what = plain->shares_at(*share.exprs[id].load());
    share.stores = {{shares, sum}};
    prune(share);
    block.emplace_back(std::move(share));

    kernel.axes = axes;
    kernel.axes[0].reduced = true;
    kernel.exprs[sum] = kernel.exprs[total];
    kernel.reduction->factors = {kernel.add({shares, DType::Float})};
    prune(kernel);
    const Access& whole = kernel.stores[0].access;
    if (kernel.exprs.size() == 2 && whole.is_whole() && stores_[whole.buffer] == 1 &&
        plan_[whole.buffer].kind == Buffer::Kind::Temporary)
      plain_[whole.buffer] = {whole, shares};
    block.emplace_back(std::move(kernel));
  }

 private:
  /// A buffer that is nothing but the sum of its shares.
  struct Plain {
    Access whole, shares;

    [[nodiscard]] Access shares_at(const Access& load) const { return substitute(shares, vars_of(whole, load)); }
  };

  [[nodiscard]] const Plain* plain_sum(const Expr& expr) const {
    const auto found = expr.load() && !expr.load()->indirect ? plain_.find(expr.load()->buffer) : plain_.end();
    return found == plain_.end() ? nullptr : &found->second;
  }

  /// The last addition of nothing but the total and plain sums, through which alone the stores see the total.
  [[nodiscard]] ExprId widest_sum(const Kernel& kernel, ExprId total) const {
    const std::vector<bool> in_term = kernel.in_term();
    std::vector<bool> is_sum(kernel.exprs.size());
    ExprId widest = total;
    for (ExprId id = 0; id < std::ssize(is_sum); ++id) {
      const Expr& expr = kernel.exprs[id];
      is_sum[id] = id == total || (plain_sum(expr) && !in_term[id]) ||
                   (expr.is(op::Elementwise::Add) && is_sum[expr.args[0]] && is_sum[expr.args[1]]);
      const auto uses_widest = [&](const Expr& user) { return std::ranges::count(user.args, widest) > 0; };
      if (is_sum[id] && uses_widest(expr) && std::ranges::count_if(kernel.exprs, uses_widest) == 1 &&
          std::ranges::count(kernel.stores, widest, &Store::value) == 0)
        widest = id;
    }
    return widest;
  }

  Plan& plan_;
  PerBuffer<int> stores_;
  std::map<BufferId, Plain> plain_;
};

}  // namespace

void group_batch(Plan& plan, int64_t batch, int64_t members) {
  plan.members = members;
  plan.groups = ceil_div(batch, members);
  for (Buffer& buffer : plan.buffers) {
    if (buffer.grouped) buffer.shape[0] = plan.groups;
    if (buffer.member_dim) buffer.shape[*buffer.member_dim] = members;
  }
  SumSplitter splitter(plan);
  expand_kernels(plan.steps, [&](Kernel kernel, Block& block) {
    resize(kernel, plan);
    if (is_worth_splitting(kernel)) {
      splitter.split(std::move(kernel), block);
    } else {
      block.emplace_back(std::move(kernel));
    }
  });
  drop_dead_stores(plan);
}

}  // namespace nnc::schedule
