#include "compiler/schedule/kernels/kernel.h"

#include <algorithm>
#include <bit>

namespace nnc::schedule {
namespace {

void renumber(Reduction& reduction, const std::vector<ExprId>& ids) {
  for (ExprId& factor : reduction.factors) factor = ids[factor];
}

void renumber(Store& store, const std::vector<ExprId>& ids) {
  store.value = ids[store.value];
  if (store.row) store.row = ids[*store.row];
}

}  // namespace

bool Access::uses(Var var) const {
  return std::ranges::any_of(index, [&](const Affine& affine) { return affine.coefficient(var) != 0; });
}

bool Access::is_whole() const {
  return !indirect && std::ranges::all_of(index, [](const Affine& affine) { return affine.plain() || affine == 0; });
}

std::optional<int> Access::dimension_of(Var var) const {
  for (int dim = 0; dim < std::ssize(index); ++dim)
    if (index[dim].terms.size() == 1 && index[dim].terms[0].var == var && indirect != dim) return dim;
  return std::nullopt;
}

bool Expr::is(op::Elementwise kind) const {
  const auto* own = std::get_if<op::Elementwise>(&what);
  return own != nullptr && *own == kind;
}

bool Expr::is_zero() const {
  const auto* constant = std::get_if<loop::Constant>(&what);
  return constant != nullptr && constant->double_bits == 0;
}

Expr number(double value, DType dtype) { return {loop::Constant{std::bit_cast<uint64_t>(value)}, dtype}; }

ExprId Kernel::add(Expr expr) {
  const auto id = static_cast<ExprId>(std::ranges::find(exprs, expr) - exprs.begin());
  if (id == std::ssize(exprs)) exprs.push_back(std::move(expr));
  return id;
}

const Axis* Kernel::find_axis(Var var) const {
  const auto found = std::ranges::find(axes, var, &Axis::var);
  return found == axes.end() ? nullptr : &*found;
}

std::vector<Axis> Kernel::parallel_axes() const {
  std::vector<Axis> parallel = axes;
  std::erase_if(parallel, [](const Axis& axis) { return axis.reduced; });
  return parallel;
}

std::vector<bool> Kernel::needed_by(const std::vector<ExprId>& roots) const {
  std::vector<bool> needed(exprs.size());
  for (ExprId root : roots) needed[root] = true;
  for (size_t id = exprs.size(); id-- > 0;)
    if (needed[id])
      for (ExprId arg : exprs[id].args) needed[arg] = true;
  return needed;
}

std::vector<bool> Kernel::in_term() const { return needed_by(reduction ? reduction->factors : std::vector<ExprId>{}); }

std::vector<bool> Kernel::in_epilogue() const {
  std::vector<ExprId> roots;
  for (const Store& store : stores) {
    roots.push_back(store.value);
    if (store.row) roots.push_back(*store.row);
  }
  return needed_by(roots);
}

bool Kernel::varies(ExprId id, Var var) const {
  const auto names_var = [&](const Expr& expr) {
    const auto* index = std::get_if<Affine>(&expr.what);
    return (index && index->coefficient(var) != 0) || (expr.load() && expr.load()->uses(var)) || expr.is_total();
  };
  if (exprs[id].args.empty()) return names_var(exprs[id]);
  const std::vector<bool> needed = needed_by({id});
  for (ExprId other = 0; other <= id; ++other)
    if (needed[other] && names_var(exprs[other])) return true;
  return false;
}

ExprId Kernel::total() const {
  return static_cast<ExprId>(std::ranges::find_if(exprs, &Expr::is_total) - exprs.begin());
}

int64_t Kernel::terms() const {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.reduced ? axis.extent : 1;
  return count;
}

void Kernel::for_each_access(const std::function<void(const Access&, bool)>& visit) const {
  for (const Expr& expr : exprs)
    if (expr.load()) visit(*expr.load(), false);
  for (const Store& store : stores) visit(store.access, true);
}

Access substitute(Access access, const Substitution& vars) {
  if (vars.empty()) return access;
  for (Affine& index : access.index) index = substitute(index, vars);
  return access;
}

Substitution vars_of(const Access& whole, const Access& other) {
  Substitution vars;
  for (size_t dim = 0; dim < whole.index.size(); ++dim)
    if (const auto var = whole.index[dim].plain()) vars[*var] = other.index[dim];
  return vars;
}

std::vector<ExprId> append_exprs(Kernel& to, const Kernel& from, const Substitution& vars, const LoadRewrite& loads) {
  std::vector<ExprId> ids;
  for (Expr expr : from.exprs) {
    for (ExprId& arg : expr.args) arg = ids[arg];
    if (auto* index = std::get_if<Affine>(&expr.what)) *index = substitute(*index, vars);
    if (auto* access = std::get_if<Access>(&expr.what)) *access = substitute(std::move(*access), vars);
    const std::optional<ExprId> replacement = loads && expr.load() ? loads(expr) : std::nullopt;
    ids.push_back(replacement ? *replacement : to.add(std::move(expr)));
  }
  return ids;
}

void append_kernel(Kernel& to, const Kernel& from, const Substitution& vars, const LoadRewrite& loads) {
  const std::vector<ExprId> ids = append_exprs(to, from, vars, loads);
  if (from.reduction) renumber(to.reduction.emplace(*from.reduction), ids);
  for (Store store : from.stores) {
    store.access = substitute(std::move(store.access), vars);
    renumber(to.stores.emplace_back(std::move(store)), ids);
  }
}

Kernel rewrite(const Kernel& kernel, const Substitution& vars,
               const std::function<std::optional<ExprId>(Kernel&, const Expr&)>& loads) {
  Kernel result{.axes = kernel.axes, .origin = kernel.origin};
  append_kernel(result, kernel, vars, [&](const Expr& load) { return loads ? loads(result, load) : std::nullopt; });
  prune(result);
  return result;
}

Kernel start_of_sum(const Kernel& sum, const Access& access, std::vector<Axis> axes) {
  std::erase_if(axes, [&](const Axis& axis) { return !access.uses(axis.var); });
  Kernel start{.axes = std::move(axes), .exprs = sum.exprs, .origin = sum.origin};
  const Expr& total = sum.exprs[sum.total()];
  start.stores = {{access, total.args.empty() ? start.add(number(0, total.dtype)) : total.args[0]}};
  prune(start);
  return start;
}

void prune(Kernel& kernel) {
  const std::vector<bool> term = kernel.in_term();
  const std::vector<bool> epilogue = kernel.in_epilogue();
  std::vector<ExprId> ids(kernel.exprs.size());
  std::vector<Expr> kept;
  for (size_t id = 0; id < ids.size(); ++id) {
    if (!term[id] && !epilogue[id]) continue;
    ids[id] = static_cast<ExprId>(kept.size());
    for (ExprId& arg : kept.emplace_back(std::move(kernel.exprs[id])).args) arg = ids[arg];
  }
  kernel.exprs = std::move(kept);
  if (kernel.reduction) renumber(*kernel.reduction, ids);
  for (Store& store : kernel.stores) renumber(store, ids);
}

}  // namespace nnc::schedule
