// What `grad` takes to be its variable, in and around `scan` and operations that change nothing.
#include "ir/graph/text.h"
#include "trial.h"

namespace nnc::testing {
namespace {

std::string fault_of(const std::string& text) {
  try {
    Trial trial(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "no fault";
}

TEST(Grad, TheResultOfAnyOperationIsANewVariable) {
  const std::string before = "param x = [3, 5]\nfn by(a) = grad(sum(a * x), a)";
  for (const std::string same : {"x + 0", "+x", "x ** 1", "x[:]", "x[...]", "float(x)", "reshape(x, [2])", "squeeze(x)",
                                 "broadcast(x, [2])", "flatten(x)", "permute(x, [0])", "concat([x])", "split(x, 2)[0]",
                                 "pad(x, [0, 0])", "sum(x, [])", "clamp(x)", "dropout(x, 0)", "einsum('i->i', x)"}) {
    EXPECT_TRUE(near(value_of("by(" + same + ")", before), {3, 5})) << same;
  }
}

TEST(Grad, ANameOrAnItemIsTheSameVariable) {
  const std::string before = "param x = [3, 5]\nfn by(a) = grad(sum(a * x), a)\nfn handed_back(a) = a\nlet named = x";
  for (const std::string same : {"x", "named", "handed_back(x)", "(x, 1)[0]", "[x, x][1]"}) {
    EXPECT_TRUE(near(value_of("by(" + same + ")", before), {6, 10})) << same;
  }
}

TEST(Grad, NewVariablesLeaveNoTraceInTheModel) {
  const auto text = [](const std::string& x) {
    return to_text(
        Trial("input x: float[2]\noutput a = data_mean(x) + data_mean(" + x + ") * sin(" + x + ")").model.graph);
  };
  EXPECT_EQ(text("reshape(float(x), [2])[:]"), text("x"));
}

TEST(Grad, InAScanIsRefusedIfItsVariableAlsoComesWithTheStep) {
  const std::string start = "param w = 2\nfn slope(h, t) = grad(h * t * w, w)\n";
  for (const std::string rest : {
           "fn f(h, t) = (h * w, slope(h, t))\noutput y = scan(f, 1.0, iota(3))[1]",
           "fn f(h, t) = (h, slope(h, t))\noutput y = scan(f, w, iota(3))[1]",
           "fn f(h, t) = (h, slope(h, t))\noutput y = scan(f, 1.0, w * iota(3))[1]",
           "fn f(h, t) = ((h[1], h[1] * w), slope(h[0], t))\noutput y = scan(f, (1.0, 1.0), iota(3))[1]",
           R"(fn f(h, t) = (h, slope(h, t))
              fn g(h, t) = (h * w, scan(f, h, iota(2))[1])
              output y = scan(g, 1.0, iota(3))[1])",
       }) {
    EXPECT_NE(fault_of(start + rest).find("through the carry or the rows"), std::string::npos) << rest;
  }
}

TEST(Grad, InAScanIsThatOfTheUnrolledStepOtherwise) {
  const auto slopes = [](const std::string& step) {
    return value_of("scan(f, 1.0, iota(3))[1]", "param w = 2\nfn f(h, t) = " + step);
  };
  EXPECT_TRUE(near(slopes("(h + 1, grad(h * w, w))"), {1, 2, 3}));
  EXPECT_TRUE(near(slopes("(h * w, grad(h * h * w, h))"), {4, 8, 16}));
  EXPECT_TRUE(near(slopes("(h * w, grad(stop_gradient(h) * w, w))"), {1, 2, 4}));
}

TEST(Grad, FindsAConstantOrAViewThatAScanUses) {
  for (const std::string v : {"broadcast(2.0, [])", "p[0]", "reshape(p, [])"}) {
    const std::string before = "param p = [2]\nlet v = " + v + "\nfn f(h, t) = (h * v, none)";
    EXPECT_TRUE(near(value_of("grad(v + scan(f, 1.0, iota(3))[0], v)", before), {13})) << v;
  }
}

}  // namespace
}  // namespace nnc::testing
