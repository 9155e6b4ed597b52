// A graph that is built through the rules of rewrites/: each new node is merged with its equal, or made cheaper.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/transforms/numbering.h"
#include "compiler/transforms/rewrites/rewrites.h"
#include "compiler/transforms/simplify.h"

namespace nnc::transforms {

class Rewriter {
 public:
  /// The rewriter of a scan's body has the one around it as its `outer`.
  Rewriter(Goal goal, bool uses_known, Rewriter* outer = nullptr);
  Rewriter(const Rewriter&) = delete;

  /// The value in this graph. One from outside becomes an invariant, but constants and views that fold come inside.
  Value local(Value value);

  /// The next input of a body, which `operand` supplies.
  Value argument(const std::string& name, const Type& type, Value operand);

  void count_uses(Value value, int count);

  Graph graph;
  Builder builder{graph};
  Goal goal;
  Uses uses;
  std::vector<Value> operands;  // of the scan whose body this is

 private:
  ValueId add(Op op, std::vector<ValueId> ids);
  Rewritten rewrite(Value y);

  Rewriter* outer_;
  Numbering numbering_{graph};
  PartStarts part_starts_;
  std::unordered_map<ValueId, ValueId> replaced_;
  std::map<ValueId, Value> imported_;
};

}  // namespace nnc::transforms
