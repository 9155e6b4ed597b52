// A compiled model fills in missing numbers as reading a table does.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace nnc {

struct Filling {
  std::vector<double> row;  // what stands for each number of a row, of which a field may have several
  bool carries = false;     // the number in the row before goes first
};

/// The same graph, with each NaN in these fields replaced.
Graph with_missing_filled(const Graph& graph, const std::map<std::string, Filling>& fields);

}  // namespace nnc
