// Tables, from the flags to the predictions.
#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

TEST_F(Cli, CodesBecomeOneHotInEveryBatch) {
  write("d.csv", "shop,k,y\nb,30,1\nb,10,2\nb,50,3\na,20,4\na,40,5\na,NA,6\n");
  write("m.nn",
        "const n\ninput x: float[2, n]\ntarget y: float\nparam w: float = 0\noutput last = x[1]\n"
        "train { loss = mse(w * sum(x), y) }\n");
  run("train m.nn --data d.csv --id-column shop --category k -o w");
  EXPECT_EQ(run("predict m.nn --weights w --data d.csv"),
            "shop,last.0,last.1,last.2,last.3,last.4,last.5\n"
            "a,0,0,0,1,0,5\na,0,0,0,1,0,6\nb,1,0,0,0,0,2\nb,0,0,0,0,1,3\n");
}

TEST_F(Cli, AMaskedLossLearnsFromRowsWithSomeTargets) {
  write("d.csv", "a,u,v\n1,2,\n2,,6\n");
  write("m.nn",
        "input x: float\ntarget y: float[2]\nparam w: float[2] = 0\n"
        "train { loss = sum(where(isnan(y), 0, square(w * x - y))); optimizer = sgd(0.2); steps = 200 }\n");
  run("train m.nn --data d.csv --target-column u,v -o w");
  EXPECT_NEAR(tensor("w", "w")[0], 2, 1e-4);
  EXPECT_NEAR(tensor("w", "w")[1], 3, 1e-4);
}

TEST_F(Cli, WeightsHoldNoWordThatWasSeenOnce) {
  write("d.csv", "text,y\nfine day,1\nfine zanzibar,0\n");
  write("m.nn",
        "const n\ninput text: class(n)[2]\ntarget y: float\nparam w: float[n] = 0\n"
        "train { loss = mse(sum(w[text]), y) }\n");
  run("train m.nn --data d.csv --words -o w");
  EXPECT_TRUE(contains(read("w"), "fine"));
  EXPECT_FALSE(contains(read("w"), "zanzibar"));
}

}  // namespace
}  // namespace nnc::testing
