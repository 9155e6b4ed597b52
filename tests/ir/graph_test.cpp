// Shape rules, reference semantics, the text form, drawings and diagnostics.
#include <cmath>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "ir/graph/dot.h"
#include "ir/graph/ops/rules.h"
#include "ir/graph/text.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc {
namespace {

using Numbers = std::vector<double>;

Graph parse(const std::string& text) { return parse_graph(std::make_shared<Source>(Source{"test.nnir", text})); }

/// `%m` is [[1, 2, 3], [4, 5, 6]], and `%v` is [1, 2, 3, 4, 5].
const std::string given =
    "%m = constant [1, 2, 3, 4, 5, 6] float[2, 3]\n%v = constant [1, 2, 3, 4, 5] float[5]\n"
    "%i = constant [-7, 7, 2147483647] int[3]\n";

Numbers value_of(const std::string& definition) {
  return evaluate_in_order(parse(given + "%y = " + definition + "\noutput %y"), {})[0].values;
}

std::string fault_in(const std::string& text) {
  try {
    parse(given + text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST(Semantics, MovesElements) {
  EXPECT_EQ(value_of("transpose(%m) [1, 0]"), (Numbers{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(value_of("broadcast(%i) [3, 2] axes=[0]"), (Numbers{-7, -7, 7, 7, INT32_MAX, INT32_MAX}));
  EXPECT_EQ(value_of("slice(%v) axis=0 start=4 step=-2 size=3"), (Numbers{5, 3, 1}));
  EXPECT_EQ(value_of("pad(%m) axis=1 start=1 size=4"), (Numbers{0, 1, 2, 3, 0, 4, 5, 6}));
  EXPECT_EQ(value_of("concat(%m, %m) axis=1"), (Numbers{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}));
  EXPECT_EQ(value_of("windows(%v) axis=0 size=2 stride=2 dilation=2"), (Numbers{1, 3, 3, 5}));
  EXPECT_EQ(value_of("gather(%v, %i)"), (Numbers{1, 5, 5}));
}

TEST(Semantics, Sums) {
  EXPECT_EQ(value_of("reduce(%m) sum axes=[0]"), (Numbers{5, 7, 9}));
  EXPECT_EQ(value_of("reduce(%m) min axes=[1]"), (Numbers{1, 4}));
  EXPECT_EQ(value_of("contract(%m, %m) \"ak,bk->ab\""), (Numbers{14, 32, 32, 77}));
  EXPECT_EQ(value_of("overlap_add(%m) axis=0 length=4"), (Numbers{1, 6, 8, 6}));
}

TEST(Semantics, IntsWrapAndRoundDown) {
  EXPECT_EQ(value_of("add(%i, 1)"), (Numbers{-6, 8, INT32_MIN}));
  EXPECT_EQ(value_of("floor_div(%i, 2)"), (Numbers{-4, 3, 1073741823}));
  EXPECT_EQ(value_of("mod(%i, -4)"), (Numbers{-3, -1, -1}));
  EXPECT_EQ(value_of("mod(%i, 0)"), (Numbers{0, 0, 0}));
  EXPECT_EQ(op::apply(op::Elementwise::ToInt, DType::Float, -1e30), INT32_MIN);
  EXPECT_EQ(op::apply(op::Elementwise::ToInt, DType::Float, NAN), 0);
}

TEST(Semantics, NanPropagatesExceptThroughScale) {
  for (const char* definition : {"max(%v, nan)", "max(nan, %v)", "min(%v, nan)", "min(nan, %v)", "scale(%v, nan)"}) {
    EXPECT_TRUE(std::isnan(value_of(definition)[0])) << definition;
  }
  EXPECT_EQ(op::apply(op::Elementwise::Scale, DType::Float, 0, NAN), 0);
}

TEST(Semantics, ScansAndBatches) {
  const Graph graph = parse(R"(
    %xs = input data "xs" float[3]
    %weight = input weight "w" float
    %zero = constant 0 float
    %loop = scan(%zero, %xs) carries=1 sequences=1 length=3 reverse=1 {
      %sum = input argument "" float
      %x = input argument "" float
      %next = add(%sum, %x)
      output %next
      output %sum
    }
    %total = result(%loop) 0
    %later = result(%loop) 1
    %part = mul(%total, %weight) : each float
    %mean = batch_sum(%part) : float
    output "later" %later
    output "mean" %mean)");
  const Batch expected{{"later", {{{3}, {5, 3, 0}}, {{3}, {11, 6, 0}}}}, {"mean", {{{}, {10.5}}}}};
  EXPECT_EQ(evaluate(graph, {{"xs", {{{3}, {1, 2, 3}}, {{3}, {4, 5, 6}}}}}, 2), expected);
}

TEST(Rules, RefuseWhatDoesNotFit) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"%y = add(%m, %v)", "`add` cannot take float[2, 3], float[5]: its operands must have one type"},
      {"%y = exp(%i)", "it takes floats"},
      {"%y = reshape(%m) [5]", "another number of elements"},
      {"%y = transpose(%m) [0, 0]", "each axis once"},
      {"%y = slice(%v) axis=0 start=3 step=9223372036854775807 size=3", "outside the axis"},
      {"%y = reduce(%m) sum axes=[2]", "no axis 2"},
      {"%y = contract(%m, %v) \"ab,b->a\"", "the same size"},
      {"%y = windows(%v) axis=0 size=3 dilation=3", "longer than the axis"},
      {"%y = result(%m) 0", "it takes a node with several results"},
      {"%y = add(%i, 0.5)", "not a 32-bit int"},
      {"%y = neg(%v) : float[4]", "its type is `float[5]`"},
      {"%y = neg(%z)", "`%z` is not defined"},
      {"%y = iota 2147483648", "more elements than the limit"},
      {"%y = constant 0 float[4294967296, 4294967296]", "more elements than the limit"},
      {"%y = constant 0 float[1, 1, 1, 1, 1, 1, 1, 1, 1]", "past the limit of 8 axes"},
      {"%w = input variable \"w\" float[4] output \"w\" %v", "its next value is float[5]"},
      {"%w = input variable \"w\" float %x = input data \"x\" float output \"w\" %x", "differs between them"},
  };
  for (const auto& [text, message] : cases) EXPECT_PRED2(contains, fault_in(text), message);
}

TEST(Rules, LetValuesThatAreNeverStoredPassTheLimits) {
  const std::string large = "%x = input data \"x\" float[2000000000]\n";
  EXPECT_EQ(fault_in(large + "%w = windows(%x) axis=0 size=9 %t = transpose(%w) [1, 0]"), "");
  EXPECT_EQ(fault_in(large + "backward: %y = contract(%x, %v) \"a,b->ab\""), "");
  EXPECT_NE(fault_in(large + "%y = contract(%x, %v) \"a,b->ab\""), "");
}

void collect_names(const Graph& graph, int depth, std::set<std::string>& names) {
  for (const Node& node : graph.nodes()) {
    names.emplace(name_of(node.op));
    if (const op::Body* body = body_of(node.op)) collect_names(*body->graph, depth + 1, names);
  }
  if (depth == 2) names.insert("a nested scan");
}

TEST(Text, RoundTripsRandomGraphsOfEveryPrimitive) {
  std::set<std::string> names;
  for (uint32_t seed = 0; seed < 80; ++seed) {
    const Graph graph = testing::random_graph(seed, {.largest = 10, .markers = true});
    collect_names(graph, 0, names);
    const std::string text = to_text(graph);
    const Graph parsed = parse(text);
    ASSERT_EQ(to_text(parsed), text) << seed;
    const Batch inputs = testing::random_inputs(graph, 1, seed);
    EXPECT_EQ(testing::difference(evaluate(graph, inputs), evaluate(parsed, inputs), 0), "") << seed;
  }
  EXPECT_TRUE(names.erase("a nested scan"));
  EXPECT_EQ(names.size(), std::variant_size_v<Op> - 1 + op::elementwise_names().size());
}

Graph oddly_named() {
  const std::string name = "1 \"a\\N\"\n&lt;é";
  Graph graph;
  Builder builder{graph, {{}, name, name}};
  const Value x = builder.input(name, op::Role::Data, {});
  graph.outputs = {{name, (x * -0.0 + 5e-324 - INFINITY).id}};
  return graph;
}

TEST(Text, KeepsOddNamesAndNumbers) {
  const Graph graph = oddly_named();
  const Graph parsed = parse(to_text(graph));
  EXPECT_TRUE(same_computation(parsed, graph));
  EXPECT_EQ(parsed.outputs[0].name, graph.outputs[0].name);
  EXPECT_EQ(to_text(parsed), to_text(graph));
  EXPECT_EQ(to_text(parse("\xef\xbb\xbf# note\r\n%x = iota 3\r\n")), "%x = iota 3\n");
}

TEST(Text, DamageGivesAnErrorOrAGraph) {
  const std::vector<std::string> pieces{"",   "0", "-1",  "9223372036854775807", "%0", "[", "]", "{", "}", "\"",
                                        "\\", ",", "\xff"};
  std::mt19937 random(1);
  int refused = 0;
  for (uint32_t seed = 0; seed < 600; ++seed) {
    std::string text = to_text(testing::random_graph(seed % 50, {.moves = 2, .largest = 10}));
    const size_t place = text.find_first_of(seed % 2 == 0 ? "0123456789" : " =(", random() % text.size());
    text.replace(std::min(place, text.size()), random() % 3, pieces[random() % pieces.size()]);
    try {
      const std::string printed = to_text(parse(text));
      EXPECT_EQ(to_text(parse(printed)), printed);
    } catch (const Error& error) {
      EXPECT_TRUE(render(error).starts_with("test.nnir:")) << render(error);
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST(Dot, UsersTextStaysText) { EXPECT_PRED2(contains, to_dot(oddly_named()), R"(label="1 \"a\\N\" &amp;lt;é")"); }

TEST(Dot, FoldsViewsAndConstantsAndFramesLayers) {
  const std::string dot = to_dot(parse(R"(
    %x = input data "x" float[2]
    %0 = reshape(%x) [2, 1]
    %1 = mul(%0, 3) @fc
    %h = tanh(%1) @fc
    backward: %2 = neg(%h)
    output "y" %2)"));
  for (const char* part : {R"(h =\nmul, tanh\nfloat[2, 1])", "label=\"fc\"", "label=\"backward\"", "n0 -> n1"}) {
    EXPECT_PRED2(contains, dot, part);
  }
  EXPECT_FALSE(contains(dot, "reshape") || contains(dot, "constant"));
}

TEST(Diagnostic, PointsAtCharactersNotBytes) {
  const auto source = std::make_shared<Source>(Source{"m.nn", "let a = 1\r\nlet é = fc2(h)\r\n"});
  const Error error("no good", {source, 20, 26}, {{{source, 4, 5}, "see here"}, {{}, "and this"}});
  EXPECT_EQ(render(error),
            "m.nn:2:9: error: no good\n"
            "    2 | let é = fc2(h)\n"
            "      |         ^~~~~~\n"
            "m.nn:1:5: note: see here\n"
            "    1 | let a = 1\n"
            "      |     ^\n"
            "note: and this\n");
}

}  // namespace
}  // namespace nnc
