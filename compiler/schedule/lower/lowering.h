// The state of lowering a graph to kernels, shared by the files for primitives, scans and a program's ends.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "compiler/schedule/stages.h"

namespace nnc::schedule {

/// The axes that a value has besides its shape: the examples, and the time of each scan that it lies in.
using Context = std::set<Var>;

inline const Context per_example{example_var};

/// Where a value's elements lie, in terms of its context and its feature axes.
struct View {
  Access access;
  Context context;
};

/// For each node of a graph, its one view, or its several.
using Views = std::vector<std::vector<View>>;

Context context_of(const std::vector<View>& views);

/// For each node, what the user called it, or nothing.
std::vector<std::string> buffer_names(const Graph& graph);

struct Lowering {
  Fused& plan;
  int64_t batch = 1;
  bool hoists_products = false;  // out of a scan, where they depend on its sequences alone

  std::map<Var, Steps<Kernel>*> open_loops;  // their bodies, outermost first
  std::map<Var, int64_t> extents{{example_var, batch}};

  [[nodiscard]] std::vector<Axis> axes_of(const Context& context, const Shape& shape) const;
  View allocate(const Type& type, const Context& context, const std::string& name = "");
  [[nodiscard]] Kernel kernel_over(const Context& context, const Shape& shape, const Origin& origin) const;
  ExprId load(Kernel& kernel, const View& view) const;

  /// The body of the innermost open loop that a value changes with, so that no pass repeats another's work.
  Steps<Kernel>& steps_for(const std::function<bool(Var)>& changes_with);

  /// Appends a kernel, less its axes of extent 1. The examples' stays, for `group_batch` to find.
  void emit(Kernel kernel);
  void copy(const View& from, const Shape& shape, const View& to, const Origin& origin, bool accumulates = false);

  /// For any node but an input. Its buffer gets `name`.
  void lower_node(const Graph& graph, ValueId id, const std::string& name, Views& views);

  /// A sum over the batch, added to an `earlier` part of the same total if there is one.
  View sum_batch(const Node& node, const std::string& name, const View& term, const View* earlier = nullptr);

  std::vector<View> lower_scan(const op::Scan& scan, const std::vector<View>& operands, const Origin& origin);
};

}  // namespace nnc::schedule
