// What each command computes and prints.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <sstream>

#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

using Numbers = std::vector<double>;

const std::string bowl_model = R"(
const lr = 0.1
param w: float = 2
param b: float = -3
train {
  loss = 3 * w ** 2 + b ** 2
  optimizer = sgd(lr)
  steps = 20
}
)";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_F(Cli, WrongUsageHasStatus2AndFaultsStatus1) {
  EXPECT_TRUE(run("--version").starts_with("nnc "));
  EXPECT_PRED2(contains, run("train --help"), "nnc train model.nn --data");
  expect_failure("", "gradcheck", 2);
  expect_failure("trian line.nn", "trian", 2);
  expect_failure("train line.nn --batch 0", "--batch", 2);
  expect_failure("train line.nn --epochs 1 --steps 1", "--epochs", 2);
  expect_failure("train line.nn --set lr", "NAME=VALUE", 2);
  expect_failure("eval line.nn --data line.csv", "--weights", 2);
  expect_failure("dump line.nn --ir asm --format dot", "--format dot", 2);
  expect_failure("check absent.nn", "absent.nn");
  expect_failure("train line.nn", "--data");
  expect_failure("train line.nn --data line.csv --set rate=1", "rate");
  expect_failure("train line.nn --data line.csv --stage second", "second");
  EXPECT_FALSE(std::filesystem::exists("line.safetensors"));
}

TEST_F(Cli, CheckCountsParametersAndOperations) {
  write("m.nn", "input x: float[3]\nlayer a = Linear(3, 5)\nlayer b = Linear(5, 2)\noutput y = b(tanh(a(x)))\n");
  const Record record = records("check m.nn").at(0);
  EXPECT_EQ(record["parameters"], 32);
  EXPECT_EQ(record["layers/0/parameters"], 20);
  EXPECT_EQ(record["layers/0/flops"], 2 * 15 + 5);
  EXPECT_EQ(record.texts.at("layers/1/shape"), "[2]");
  EXPECT_PRED2(contains, run("check net.nn --data kinds.csv"), "51 parameters");
}

TEST_F(Cli, TrainsAsByHandWithAShortLastBatch) {
  const std::vector<Record> epochs = records("train line.nn --data line.csv --no-shuffle");
  ASSERT_EQ(epochs.size(), 2);
  double w = 0;
  double b = 0;
  for (size_t epoch = 0; epoch < 2; ++epoch) {
    double loss = 0;
    for (const Numbers& batch : {Numbers{1, 2, 3, 4}, Numbers{5}}) {
      const double slope = w - 2;
      const double offset = b - 1;
      for (const double x : batch) {
        const double miss = slope * x + offset;
        loss += miss * miss / 5;
        w -= 0.02 * miss * x / static_cast<double>(batch.size());
        b -= 0.02 * miss / static_cast<double>(batch.size());
      }
    }
    EXPECT_NEAR(epochs[epoch]["loss"], loss, 1e-4);
    EXPECT_EQ(epochs[epoch]["epoch"], epoch + 1);
    EXPECT_EQ(epochs[epoch]["step"], 2 * epoch + 2);
    EXPECT_GE(epochs[epoch]["seconds"], 0);
  }
  EXPECT_NEAR(tensor("line.safetensors", "w").at(0), w, 1e-6);
  EXPECT_NEAR(tensor("line.safetensors", "b").at(0), b, 1e-6);
}

TEST_F(Cli, EvalAndGradAreMeansAtAnyBatchSize) {
  run("train line.nn --data line.csv --steps 0");
  for (const std::string batch : {"1", "4", "1000"}) {
    const std::string files = "line.nn --weights line.safetensors --data line.csv --batch " + batch;
    const Record record = records("eval " + files).at(0);
    EXPECT_EQ(record["examples"], 5);
    EXPECT_NEAR(record["loss"], 57, 1e-4);
    EXPECT_NEAR(record["miss"], 7, 1e-5);
    run("grad " + files + " -o g.safetensors");
    EXPECT_NEAR(tensor("g.safetensors", "w").at(0), -50, 1e-4);
    EXPECT_NEAR(tensor("g.safetensors", "b").at(0), -14, 1e-4);
  }
}

TEST_F(Cli, GradCoversFrozenAndUnreachedParameters) {
  write("m.nn",
        replaced(line_model, "batch = 4", "freeze = [b]") + "param spare: float[2] = 1\noutput other = spare * x\n");
  run("grad m.nn --data line.csv -o g.safetensors");
  EXPECT_NEAR(tensor("g.safetensors", "b").at(0), -14, 1e-4);
  EXPECT_EQ(tensor("g.safetensors", "spare"), (Numbers{0, 0}));
}

TEST_F(Cli, AClassifierLearnsAndRemembersItsTable) {
  run("train net.nn --data kinds.csv --set width=7 --plot curves.svg");
  const std::string svg = read("curves.svg");
  for (const char* label : {">loss<", ">accuracy<", ">epoch<", ">whole<", ">top<"}) EXPECT_PRED2(contains, svg, label);

  const std::string files = "net.nn --weights net.safetensors --data ";
  EXPECT_EQ(records("eval " + files + "kinds.csv").at(0)["accuracy"], 1);
  EXPECT_PRED2(contains, run("eval " + files + "kinds.csv"), "birch               .     18      .\n");
  write("new.csv", "b,a\n0,120\n0,100\n");
  const std::string predictions = run("predict " + files + "new.csv");
  EXPECT_EQ(std::count(predictions.begin(), predictions.end(), '\n'), 3);
  EXPECT_PRED2(contains, predictions, "cedar");
  expect_failure("predict " + files + "new.csv --outputs odds", "`logits`");
}

TEST_F(Cli, TheConfusionMatrixAlignsWideLabelsAndEscapesControls) {
  write("m.nn",
        "input x: float\ntarget y: class(2)\nparam w: float[2] = [-1, 1]\noutput logits = w * x\n"
        "train {\n loss = cross_entropy(logits, y)\n}\n");
  write("t.csv", "x,y\n-1,a\033b\n1,猫\n");
  run("train m.nn --data t.csv --steps 0");
  EXPECT_PRED2(contains, run("eval m.nn --weights m.safetensors --data t.csv"),
               "y \\ predicted  a\\x1bb  猫\n"
               "a\\x1bb              1   .\n"
               "猫                  .   1\n");
}

TEST_F(Cli, PredictDrawsTheSameAtAnyBatchSize) {
  write("m.nn", "input x: float = uniform(0, 1)\nparam w: float = 1\noutput y = normal(x, w)\n");
  run("train m.nn --steps 0 -o w");
  write("x.csv", "x\n0\n0\n0\n0\n0\n");
  for (const std::string command : {"predict m.nn --weights w --examples 5", "predict m.nn --weights w --data x.csv"}) {
    const std::string whole = run(command);
    EXPECT_EQ(run(command + " --batch 1"), whole);
    EXPECT_EQ(run(command + " --batch 2"), whole);
    EXPECT_NE(run(command + " --seed 1"), whole);
    std::istringstream lines(whole);
    EXPECT_EQ(std::set<std::string>(std::istream_iterator<std::string>(lines), {}).size(), 6);
  }
}

TEST_F(Cli, EvalDrawsTheSameAtAnyBatchSizeAndFollowsTheSeedWithoutWeights) {
  write("m.nn", "input x: float = uniform(0, 1)\ntrain {\n loss = x\n steps = 1\n}\n");
  const auto loss = [](const std::string& flags) { return records("eval m.nn --examples 7 " + flags).at(0)["loss"]; };
  EXPECT_NEAR(loss("--batch 2"), loss(""), 1e-6);
  EXPECT_NE(loss("--seed 1"), loss(""));
}

TEST_F(Cli, StagesRunApartAsTogetherAndLeaveFrozenWeightsAlone) {
  run("train net.nn --data kinds.csv -o both");
  run("train net.nn --data kinds.csv -o one --stage whole");
  expect_failure("train net.nn --data kinds.csv -o two --stage top", "--weights");
  run("train net.nn --data kinds.csv -o two --stage top --weights one");
  EXPECT_EQ(read("two"), read("both"));
  EXPECT_EQ(tensor("two", "first.weight"), tensor("one", "first.weight"));
  EXPECT_NE(tensor("two", "head.weight"), tensor("one", "head.weight"));
}

TEST_F(Cli, TheSeedChangesTheResultAndThreadsDoNot) {
  run("train net.nn --data kinds.csv -o one --threads 1");
  run("train net.nn --data kinds.csv -o many --threads 64");
  run("train net.nn --data kinds.csv -o other --seed 1");
  EXPECT_EQ(read("one"), read("many"));
  EXPECT_NE(tensor("one", "head.weight"), tensor("other", "head.weight"));
}

TEST_F(Cli, StatisticsComeFromTheTrainingRowsAlone) {
  write("m.nn", line_model +
                    "output centre = data_mean(x)\noutput spread = data_std(x)\noutput flat = data_std(0 * x + 0.1)\n" +
                    "output nested = data_mean(square(x - data_mean(x)))\n");
  write("far.csv", "x,y\n1000,0\n");
  run("train m.nn --data line.csv --valid far.csv");
  EXPECT_EQ(run("predict m.nn --weights m.safetensors --data far.csv --outputs centre,spread,flat,nested"),
            "centre,spread,flat,nested\n3,1.4142135,1,2\n");
}

TEST_F(Cli, LargeAndSmallParametersGetTheirInitialDistribution) {
  write("m.nn",
        "const n = 1\nparam w: float[n] = uniform(1, 3)\nparam copy: float[n] = 2 * w\noutput y = sum(w + copy)\n");
  for (const std::string size : {"5000", "120000"}) {
    run("train m.nn --steps 0 --set n=" + size);
    const Numbers w = tensor("m.safetensors", "w");
    EXPECT_NEAR(*std::min_element(w.begin(), w.end()), 1, 0.01);
    EXPECT_NEAR(*std::max_element(w.begin(), w.end()), 3, 0.01);
    EXPECT_EQ(tensor("m.safetensors", "copy").back(), 2 * w.back());
  }
}

TEST_F(Cli, PatienceStopsEarlyAndKeepsTheBestWeights) {
  write("m.nn", replaced(line_model, "epochs = 2", "epochs = 1000\npatience = 3"));
  write("shallower.csv", "x,y\n1,2\n3,6\n");  // training passes this line on the way to its own
  const std::vector<Record> epochs = records("train m.nn --data line.csv --valid shallower.csv --set lr=0.002");
  ASSERT_GT(epochs.size(), 4);
  ASSERT_LT(epochs.size(), 100);
  const Record& best = epochs[epochs.size() - 4];
  for (const Record& epoch : epochs) EXPECT_GE(epoch["valid_loss"], best["valid_loss"]);
  const Record kept = records("eval m.nn --weights m.safetensors --data shallower.csv").at(0);
  EXPECT_EQ(kept["loss"], best["valid_loss"]);
  EXPECT_EQ(kept["miss"], best["valid_miss"]);
}

TEST_F(Cli, TrainsWithNoDataFile) {
  write("bowl.nn", bowl_model);
  run("train bowl.nn --precision f64");
  EXPECT_NEAR(tensor("bowl.safetensors", "b").at(0), -3 * std::pow(0.8, 20), 1e-15);
  expect_failure("train bowl.nn --epochs 3", "--steps");
  expect_failure("train bowl.nn --batch 16777217", "at most");

  write("drawn.nn",
        "input x: float = uniform(2, 4)\nparam m: float = 0\n"
        "train {\n loss = square(m - x)\n optimizer = sgd(0.5 / step)\n batch = 2\n steps = 3000\n}\n");
  run("train drawn.nn");
  EXPECT_NEAR(tensor("drawn.safetensors", "m").at(0), 3, 0.03);  // the mean of all draws, if each step's are new
}

TEST_F(Cli, AFieldMayBeDrawnFromOneThatDataSupplies) {
  write("m.nn",
        "input x: float\ntarget y: float = 2 * x\nparam m: float = 0\n"
        "train {\n loss = square(m - y)\n optimizer = sgd(0.5)\n}\n");
  write("x.csv", "x\n1\n5\n");
  run("train m.nn --data x.csv");
  EXPECT_EQ(tensor("m.safetensors", "m").at(0), 6);
}

TEST_F(Cli, LbfgsSolvesLeastSquaresOverAllTheData) {
  write("m.nn", replaced(line_model, "sgd(lr)", "lbfgs()"));
  write("bent.csv", "x,y\n1,1\n2,4\n3,9\n4,16\n5,25\n");
  run("train m.nn --data bent.csv --precision f64 --epochs 50");
  EXPECT_NEAR(tensor("m.safetensors", "w").at(0), 6, 1e-7);
  EXPECT_NEAR(tensor("m.safetensors", "b").at(0), -7, 1e-7);
}

TEST_F(Cli, GradcheckPassesTrueGradientsAtKinksAndFailsAFalseOne) {
  EXPECT_EQ(records("gradcheck net.nn --set features=9 --set classes=4").at(0)["ok"], 1);
  const std::string model =
      "input x: float[40]\nparam w: float[40] = 0\nparam v: float[40] = 1\ntrain {\n loss = LOSS\n}\n";
  write("kinks.nn", replaced(model, "LOSS", "sum(relu(w * x) - abs(w) + max(v * x))"));
  run("gradcheck kinks.nn");
  write("false.nn", replaced(model, "LOSS", "sum(w * x + v * x + 0.02 * stop_gradient(v))"));
  expect_failure("gradcheck false.nn", "gradient of `v`\n");
}

TEST_F(Cli, GenerateContinuesWhatItLearned) {
  write("next.nn",
        "const n\ninput x: class(n)[4]\ntarget y: class(n)[4]\nlayer table = Embedding(n, n)\n"
        "output logits = table(x)\ntrain {\n loss = cross_entropy(logits, y)\n optimizer = adam(0.1)\n epochs = "
        "100\n}\n");
  write("text.txt", "abcdeabcdeabcdeabcdeabcdeabcdeabcdeabcdea");
  run("train next.nn --data text.txt");
  const std::string command = "generate next.nn --weights next.safetensors --prompt cd --length 12 --temperature ";
  EXPECT_EQ(run(command + "0"), "cdeabcdeabcdea\n");
  EXPECT_EQ(run(command + "50"), run(command + "50"));
  EXPECT_NE(run(command + "50"), run(command + "50 --seed 1"));

  write("next.nn", replaced(read("next.nn"), "= table(x)", "= table(x) + sqrt([1, 1, -1, 1, 1])"));
  expect_failure(command + "1", "not finite");
}

TEST_F(Cli, DumpsEveryLevelAndOptReadsItBack) {
  for (const std::string level : {"graph", "grad", "fused"}) {
    EXPECT_PRED2(contains, run("dump line.nn --format dot --ir " + level), "digraph");
  }
  EXPECT_NE(run("dump line.nn --ir loops"), run("dump line.nn --ir fused"));
  EXPECT_PRED2(contains, run("dump line.nn --ir llvm"), "define ");
  EXPECT_PRED2(contains, run("dump line.nn --ir asm"), ".globl");
  run("dump line.nn --ir grad -o step.nnir");
  EXPECT_EQ(run("opt step.nnir"), read("step.nnir"));
  expect_failure("opt step.nnir --passes polish", "polish");
}

TEST_F(Cli, SweepRanksItsRunsAndOutlivesADivergence) {
  const Record sweep =
      records("sweep line.nn --data line.csv --epochs 30 --set lr=100,0.0001,0.01 --plot sweep.svg").at(0);
  EXPECT_EQ(sweep.texts.at("runs/0/set/lr"), "0.01");
  EXPECT_EQ(sweep.texts.at("runs/1/set/lr"), "0.0001");
  EXPECT_EQ(sweep["runs/2/diverged"], 1);
  EXPECT_EQ(sweep["runs/0/loss"], records("train line.nn --data line.csv --epochs 30").back()["loss"]);
  EXPECT_PRED2(contains, read("sweep.svg"), ">lr=100 (diverged)<");

  write("flat.csv", "x,y\n1,0\n3,0\n");
  const Record validated = records("sweep line.nn --data line.csv --valid flat.csv --set lr=0.01,0.0001").at(0);
  EXPECT_EQ(validated.texts.at("runs/0/set/lr"), "0.0001");
}

TEST_F(Cli, SweepStartsNoRunAfterOneFails) {
  std::string model = "const shift = 0" + line_model;
  write("log.nn", model.replace(model.find("w * x"), 5, "w * standardize(log(x + shift))"));
  std::string shifts = "-9";
  for (int shift = 0; shift < 100; ++shift) shifts += "," + std::to_string(shift);
  const Outcome outcome = finish(start("sweep log.nn --data line.csv --steps 3000000 --set shift=" + shifts));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_PRED2(contains, outcome.err, "is not finite");
  EXPECT_PRED2(contains, outcome.err, "in the run with shift=-9");
  EXPECT_FALSE(contains(outcome.err, "run 100 of"));
  expect_failure("sweep line.nn --data line.csv --set lr=0.1,fast", "in the run with lr=fast");
}

TEST_F(Cli, LandscapeNamesItsAxes) {
  write("bowl.nn", bowl_model);
  run("landscape bowl.nn --plot bowl.svg");
  for (const char* label : {">w<", ">b<", ">loss<"}) EXPECT_PRED2(contains, read("bowl.svg"), label);
  run("landscape net.nn --data kinds.csv --stage whole --plot net.svg");
  EXPECT_PRED2(contains, read("net.svg"), ">principal direction 2");
}

}  // namespace
}  // namespace nnc::testing
