#include "compiler/schedule/loops/operands.h"

#include <algorithm>

#include "compiler/schedule/arrange/layout.h"
#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/loops/shuffles.h"
#include "ir/overloaded.h"

namespace nnc::schedule {
namespace {

using loop::Reg;

/// The part of an access that the caller works out: the loops' variables, and any index that wraps round.
Parameters::Pointer outer_part(const Plan& plan, const ScheduledKernel& kernel, const Access& access) {
  const Buffer& buffer = plan.buffers[access.buffer];
  Parameters::Pointer pointer{access.buffer};
  for (size_t dim = 0; dim < access.index.size(); ++dim) {
    Affine& index = pointer.index.emplace_back(access.index[dim]);
    std::erase_if(index.terms, [&](const Affine::Term& term) { return kernel.find_axis(term.var) != nullptr; });
    if (plan.layouts[access.buffer].kept[dim] == buffer.shape[dim]) index.constant = 0;
  }
  return pointer;
}

std::optional<Reg> total_at(std::span<const Reg> totals, size_t site) {
  return totals.empty() ? std::nullopt : std::optional(totals[site]);
}

template <class T>
int position_in(const std::vector<T>& items, const T& item) {
  return static_cast<int>(std::ranges::find(items, item) - items.begin());
}

template <class T>
void include(std::vector<T>& items, const T& item) {
  if (position_in(items, item) == std::ssize(items)) items.push_back(item);
}

}  // namespace

Parameters::Parameters(const Plan& plan, const ScheduledKernel& kernel) {
  kernel.for_each_access([&](const Access& access, bool) { include(pointers, outer_part(plan, kernel, access)); });
  has_workspace = kernel.panels && kernel.panels->packed;
  for (const Expr& expr : kernel.exprs)
    if (const auto* index = std::get_if<Affine>(&expr.what))
      for (const Affine::Term& term : index->terms)
        if (!kernel.find_axis(term.var)) include(integers, term.var);
}

Operands::Operands(const Plan& plan, const ScheduledKernel& kernel, const Parameters& parameters,
                   loop::Builder& builder)
    : plan_(plan), kernel_(kernel), parameters_(parameters), builder_(builder) {}

loop::Type Operands::type_of(DType dtype, int lanes) const {
  using enum loop::Element;
  if (dtype == DType::Float) return {plan_.buffers.precision() == Precision::F64 ? F64 : F32, lanes};
  return {dtype == DType::Int ? I32 : Bool, lanes};
}

// Loads may read whatever follows a row in the arena. Stores may fill the padding of a row that they write whole.
bool Operands::may_overrun(const Access& access, std::optional<ExprId> row, bool writes, Var lane) const {
  const Buffer& buffer = plan_.buffers[access.buffer];
  const int64_t stride = bytes_along(plan_, access, lane);
  if (row && kernel_.varies(*row, lane)) return false;
  if (!writes) return stride == 0 || (stride == byte_size(buffer.storage) && buffer.kind != Buffer::Kind::Field);
  const std::optional<int> lane_dim = plan_.layouts[access.buffer].lane_dim;
  return stride == byte_size(buffer.storage) && lane_dim && access.index[*lane_dim].plain() == lane &&
         kernel_.find_axis(lane)->extent == buffer.shape[*lane_dim] && access.indirect != lane_dim;
}

bool Operands::needs_mask(Var lane) const {
  const auto load_needs = [&](const Expr& expr) {
    return expr.load() && !may_overrun(*expr.load(), expr.row(), false, lane);
  };
  const auto store_needs = [&](const Store& store) { return !may_overrun(store.access, store.row, true, lane); };
  return std::ranges::any_of(kernel_.exprs, load_needs) || std::ranges::any_of(kernel_.stores, store_needs);
}

loop::Address Operands::address(const Access& access, const Site& site) const {
  const Buffer& buffer = plan_.buffers[access.buffer];
  const Parameters::Pointer pointer = outer_part(plan_, kernel_, access);
  Affine elements;
  for (size_t dim = 0; dim < access.index.size(); ++dim)
    elements += (access.index[dim] + pointer.index[dim] * -1) * plan_.layouts[access.buffer].strides[dim];
  return {.pointer = position_in(parameters_.pointers, pointer),
          .bytes = substitute(elements, site.at) * byte_size(buffer.storage),
          .lane_bytes = site.lane ? bytes_along(plan_, access, *site.lane) : 0,
          .storage = buffer.storage,
          .valid_lanes = site.valid};
}

loop::Address Operands::address(const Access& access, std::optional<ExprId> row, bool writes, const Site& site,
                                std::optional<Reg> total) {
  loop::Address result = address(access, site);
  const bool is_whole_vector = site.lane && steps_by_vectors(kernel_, kernel_.lanes, *site.lane);
  if (site.lane && (is_whole_vector || !writes) && may_overrun(access, row, writes, *site.lane))
    result.valid_lanes = site.width;
  if (row) {
    const bool varies = site.lane && kernel_.varies(*row, *site.lane);
    result.row = evaluate(*row, varies ? site : Site{site.at}, total);
    result.row_bytes = plan_.layouts[access.buffer].strides[*access.indirect] * byte_size(result.storage);
  }
  return result;
}

Reg Operands::evaluate(ExprId id, const Site& site, std::optional<Reg> total) {
  Values known(kernel_.exprs.size());
  return evaluate(id, {&site, 1}, total ? std::span(&*total, 1) : std::span<Reg>(), known);
}

Reg Operands::leaf(const Expr& expr, const Site& site, std::optional<Reg> total) {
  const loop::Type type = type_of(expr.dtype, site.width);
  if (expr.load()) return builder_.value(type, loop::Load{address(*expr.load(), expr.row(), false, site, total)});
  const auto* index = std::get_if<Affine>(&expr.what);
  if (!index) return *total;
  Substitution vars = site.at;
  for (int integer = 0; integer < std::ssize(parameters_.integers); ++integer)
    vars[parameters_.integers[integer]] = Affine::of(integer);
  return builder_.value(type, loop::Ramp{substitute(*index, vars), site.lane ? index->coefficient(*site.lane) : 0});
}

Reg Operands::evaluate(ExprId id, std::span<const Site> sites, std::span<const Reg> totals, Values& known) {
  if (known[id]) return *known[id];
  const Expr& expr = kernel_.exprs[id];
  const auto side_by_side = [&] {
    std::vector<Reg> parts;
    for (size_t site = 0; site < sites.size(); ++site) parts.push_back(leaf(expr, sites[site], total_at(totals, site)));
    return concatenate(builder_, parts);
  };
  const auto apply = [&](loop::Builder::What operation) {
    std::vector<Reg> args;
    for (ExprId arg : expr.args) args.push_back(evaluate(arg, sites, totals, known));
    return builder_.value(type_of(expr.dtype, sites[0].width * static_cast<int>(sites.size())), std::move(operation),
                          std::move(args));
  };
  const auto add_to_earlier_part = [&](Reg total) {
    return builder_.value(builder_.type(total), op::Elementwise::Add,
                          {evaluate(expr.args[0], sites, totals, known), total});
  };
  known[id] = std::visit(
      Overloaded{[&](const Affine&) { return side_by_side(); }, [&](const Access&) { return side_by_side(); },
                 [&](const Total&) { return expr.args.empty() ? side_by_side() : add_to_earlier_part(side_by_side()); },
                 [&](const auto& operation) { return apply(operation); }},
      expr.what);
  return *known[id];
}

void Operands::store(const Store& store, Reg value, const Site& site, std::optional<Reg> total) {
  builder_.effect(loop::Store{address(store.access, store.row, true, site, total), store.accumulates}, {value});
}

void Operands::finish(std::span<const Site> sites, std::span<const Reg> totals) {
  Values known(kernel_.exprs.size());
  for (const Store& store : kernel_.stores) evaluate(store.value, sites, totals, known);
  for (size_t site = 0; site < sites.size(); ++site)
    for (const Store& each : kernel_.stores)
      store(each, part_of(builder_, *known[each.value], site, sites[site].width), sites[site], total_at(totals, site));
}

}  // namespace nnc::schedule
