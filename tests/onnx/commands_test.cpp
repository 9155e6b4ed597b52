// What an import leaves in its files, as the other commands see it.
#include <cmath>
#include <iterator>
#include <sstream>

#include "models.h"
#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

using Reals = std::vector<double>;

class ImportCommand : public Cli {
 protected:
  static void import(const proto::Model& model) {
    write("m.onnx", proto::encode(model));
    run("import m.onnx -o m.nn");
  }

  [[nodiscard]] Reals predictions() const {
    std::istringstream lines(run("predict" + on_data));
    std::string heading;
    lines >> heading;
    return {std::istream_iterator<double>(lines), {}};
  }

  const std::string on_data = " m.nn --weights m.safetensors --data d.csv";
};

TEST_F(ImportCommand, KeepsTheLabelsThatTheFileLists) {
  proto::Model model = model_of({input("x", {batch, {3}})},
                                {shaped(floats("w", {5, 0, 0, 0, 5, 0, 0, 0, 5}), {3, 3}), list("classes", {2, 1, 9})},
                                {{"MatMul", {"x", "w"}, {"1"}},
                                 {"Softmax", {"1"}, {"p"}},
                                 {"ArgMax", {"p"}, {"best"}, {{"axis", 1}, {"keepdims", 0}}},
                                 {"Gather", {"classes", "best"}, {"guess"}}});
  model.graph.outputs.push_back({"p", proto::Element::Float});
  import(model);
  write("d.csv", "a,b,c,label\n1,0,0,2\n0,1,0,1\n");
  EXPECT_EQ(records("eval" + on_data).back()["accuracy"], 1);
  EXPECT_EQ(run("predict" + on_data + " --drop label --outputs guess"), "guess\n2\n1\n");
}

TEST_F(ImportCommand, PrintsLabelsThatAreStrings) {
  proto::Model model = model_of({input("x", {batch, {2}})}, {},
                                {{"ai.onnx.ml.LinearClassifier",
                                  {"x"},
                                  {"guess"},
                                  {{"coefficients", Reals{1, 0, 0, 1}},
                                   {"post_transform", "SOFTMAX"},
                                   {"classlabels_strings", std::vector<std::string>{"pear", "fig"}}}}});
  import(model);
  write("d.csv", "a,b,label\n0,1,fig\n");
  EXPECT_EQ(records("eval" + on_data).back()["accuracy"], 1);
  EXPECT_EQ(run("predict" + on_data + " --drop label"), "guess\nfig\n");
}

TEST_F(ImportCommand, LetsMissingValuesReachAnImputer) {
  import(model_of({input("x", {batch, {2}})}, {},
                  {{"ai.onnx.ml.Imputer",
                    {"x"},
                    {"y"},
                    {{"replaced_value_float", double{NAN}}, {"imputed_value_floats", Reals{7, 9}}}}}));
  write("d.csv", "a,b\n,1.5\n2.5,\n");
  EXPECT_EQ(run("predict" + on_data), "y.0,y.1\n7,1.5\n2.5,9\n");
}

TEST_F(ImportCommand, RefusesDataForWhichIntegersWouldWrap) {
  import(model_of({input("ids", {batch}, proto::Element::Int64)}, {shaped(list("prime", {1000003}), {})},
                  {{"Mul", {"ids", "prime"}, {"y"}}}));
  write("d.csv", "ids\n2000\n");
  EXPECT_EQ(run("predict" + on_data), "y\n2000006000\n");
  write("d.csv", "ids\n5000\n");
  expect_failure("predict" + on_data, "5000");
}

TEST_F(ImportCommand, TakesAnyIntegersWhoseResultBecomesAFloat) {
  const proto::Node to_float{"Cast", {"1"}, {"y"}, {{"to", 1}}};
  import(model_of({input("a", {batch}, proto::Element::Int64), input("b", {batch}, proto::Element::Int64)}, {},
                  {{"Sub", {"a", "b"}, {"1"}}, to_float}));
  write("d.csv", "a,b\n1700000001,1699990000\n2000000000,-2000000000\n");
  EXPECT_EQ(predictions(), (Reals{10001, 4e9}));

  import(model_of({input("a", {batch, {3}}, proto::Element::Int64)}, {list("axes", {1})},
                  {{"ReduceSum", {"a", "axes"}, {"1"}}, to_float}));
  write("d.csv", "a,b,c\n2000000001,2,-2000000000\n-2000000000,-2000000000,-2000000000\n");
  EXPECT_EQ(predictions(), (Reals{3, -6e9}));
}

TEST_F(ImportCommand, NamesWhatItKeepsFixed) {
  write("m.onnx", proto::encode(model_of({input("x", {batch, {2}})},
                                         {weight("centre", {2}), floats("veil", {0, 1}), floats("heat", {3}),
                                          weight("w", {2, 1}), floats("bias", {2})},
                                         {{"Sub", {"x", "centre"}, {"1"}},
                                          {"Mul", {"1", "veil"}, {"2"}},
                                          {"Gemm", {"2", "w", "bias"}, {"3"}},
                                          {"Mul", {"3", "heat"}, {"y"}}})));
  const std::string notes = finish(start("import m.onnx -o m.nn")).err;
  EXPECT_TRUE(contains(notes, ": `centre`, `heat`, `veil`\n")) << notes;
  EXPECT_TRUE(contains(notes, "`param` in m.nn")) << notes;
}

using ExportCommand = Cli;

TEST_F(ExportCommand, NeverReplacesTheFilesOfTheRun) {
  write("m.nn", line_model + "\noutput twice = 2 * x\n");
  run("train m.nn --data line.csv -o w");
  run("train m.nn --data line.csv -o w --weights w");
  for (const std::string name : {"w.resume", "w.prev"}) {
    const std::string before = read(name);
    expect_failure("export m.nn --weights w -o " + name, "would replace");
    EXPECT_EQ(read(name), before);
  }
}

TEST_F(ImportCommand, NeverReplacesTheModelsOwnWeights) {
  const std::string two("\0\0\0\x40", 4);
  for (const std::string name : {"m.safetensors", "m.safetensors.prev"}) {
    write(name, two);
    write("m.onnx", stored_apart(name));
    expect_failure("import m.onnx -o m.nn", name);
    EXPECT_EQ(read(name), two);
    run("import m.onnx -o other.nn");
  }
}

}  // namespace
}  // namespace nnc::testing
