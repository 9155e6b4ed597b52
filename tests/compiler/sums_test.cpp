// How the scheduler regroups sums before it lowers them.
#include "compiler/schedule/lower/sums.h"

#include <gtest/gtest.h>

#include "ir/graph/evaluate.h"
#include "ir/graph/text.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::testing {
namespace {

schedule::RegroupedSums regrouped(const std::string& text) {
  const Graph graph = parse_graph(std::make_shared<Source>(Source{"graph.nnir", text}));
  schedule::RegroupedSums sums = schedule::regroup_sums(graph);
  const Batch inputs = random_inputs(graph, 3, 1);
  EXPECT_EQ(difference(evaluate(graph, inputs, 3), evaluate(sums.graph, inputs, 3), 1e-14), "");
  return sums;
}

const std::string products = R"(
  %x = input data "x" float[4]
  %y = input data "y" float[4]
  %a = contract(%x, %y) "a,b->ab"
  %b = contract(%x, %x) "a,b->ab"
)";

TEST(Sums, ThatAreOnlyAddedFormOneChainThroughTransposes) {
  const auto sums = regrouped(products + R"(
    %first = batch_sum(%a) %second = batch_sum(%b)
    %turned = transpose(%first) [1, 0]
    %total = add(%turned, %second)
    output "total" %total)");
  EXPECT_EQ(sums.continued.size(), 1);
  EXPECT_EQ(sums.totals, std::set{sums.graph.outputs[0].value});
}

TEST(Sums, ThatAreAlsoReadStayApart) {
  const auto sums = regrouped(products + R"(
    %first = batch_sum(%a) %second = batch_sum(%b)
    %total = add(%first, %second)
    output "total" %total output "first" %first)");
  EXPECT_EQ(sums.continued.size(), 0);
  EXPECT_EQ(sums.totals.size(), 2);
}

TEST(Sums, OfAStackOfAddedProductsTakeEachProductApart) {
  const auto sums = regrouped(R"(
    %xs = input data "xs" float[5, 4]
    %loop = scan(%xs) carries=0 sequences=1 length=5 {
      %x = input argument "x" float[4]
      %y = sin(%x)
      %a = contract(%x, %y) "a,b->ab"
      %b = contract(%x, %x) "a,b->ab"
      %both = add(%a, %b)
      output %both
    }
    %stack = result(%loop) 0
    %example = reduce(%stack) sum axes=[0]
    %total = batch_sum(%example)
    output "total" %total)");
  EXPECT_EQ(sums.continued.size(), 1);
  EXPECT_EQ(sums.graph[id_at(1)].results.size(), 2);
}

}  // namespace
}  // namespace nnc::testing
