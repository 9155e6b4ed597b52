// ONNX's own test cases, from Debian's libonnx-testdata: each gives its expected outputs, or is refused.
#include <iostream>

#include <gtest/gtest.h>

#include "support.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;
namespace proto = onnx::proto;

const fs::path cases = "/usr/share/libonnx-testdata/data";

std::vector<Tensor> tensors(const fs::path& folder, const std::string& prefix) {
  std::vector<Tensor> found;
  for (fs::path path; fs::exists(path = folder / fmt::format("{}_{}.pb", prefix, found.size()));) {
    const proto::Array array = proto::decode_array(read_bytes(path));
    if (!array.values) fail("{} does not hold numbers", path.string());
    found.push_back({array.shape, *array.values});
  }
  return found;
}

/// The cases pass weights and shapes as inputs. This makes constants of all inputs but the first, as exporters do.
void freeze(proto::Model& model, std::vector<Tensor>& inputs) {
  if (!model.graph.initializers.empty() || inputs.empty()) return;
  for (; inputs.size() > 1; inputs.pop_back()) {
    const proto::Port& port = model.graph.inputs[inputs.size() - 1];
    model.graph.initializers.push_back(
        {port.name, port.element, inputs.back().shape, onnx::share(inputs.back().values)});
  }
}

struct Way {
  bool batched;
  bool frozen;
};

/// The evaluator is slow, so the few larger cases are only imported.
constexpr size_t most_evaluated = 20'000;

/// False if the model is refused, or too large to run.
bool check(const fs::path& folder, Way way) {
  onnx::Imported imported;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  try {
    proto::Model model = proto::decode_model(read_bytes(folder / "model.onnx"));
    inputs = tensors(folder / "test_data_set_0", "input");
    expected = tensors(folder / "test_data_set_0", "output");
    if (way.frozen) freeze(model, inputs);
    imported = onnx::import_model(model, {way.batched});
  } catch (const Error&) {
    return false;
  }
  if (!inputs.empty() && inputs[0].values.size() > most_evaluated) return false;
  const std::vector<Tensor> outputs = run_imported(imported, inputs);
  EXPECT_EQ(outputs.size(), expected.size()) << folder;
  for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
    EXPECT_EQ(mismatch(outputs[i], expected[i], 1e-4), "") << folder << "\n" << imported.text;
  }
  return true;
}

/// How many of a suite's cases import in at least one of these ways.
int imported_cases(const std::string& suite, const std::vector<Way>& ways) {
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(cases / suite)) {
    // Their expected outputs are one runtime's random numbers.
    if (entry.path().filename().string().starts_with("test_bernoulli")) continue;
    bool imported = false;
    for (const Way way : ways) imported |= check(entry.path(), way);
    count += imported ? 1 : 0;
  }
  std::cout << suite << ": " << count << " cases import\n";
  return count;
}

class Cases : public ::testing::Test {
  void SetUp() override {
    if (!fs::exists(cases)) GTEST_SKIP() << "libonnx-testdata is not installed";
  }
};

TEST_F(Cases, PyTorchLayers) { EXPECT_GE(imported_cases("pytorch-converted", {{true, false}, {false, true}}), 75); }
TEST_F(Cases, PyTorchOperators) { EXPECT_GE(imported_cases("pytorch-operator", {{true, false}, {false, true}}), 30); }
TEST_F(Cases, Nodes) { EXPECT_GE(imported_cases("node", {{true, false}, {false, false}}), 490); }
TEST_F(Cases, NodesWithConstants) { EXPECT_GE(imported_cases("node", {{true, true}, {false, true}}), 575); }

TEST(PublishedModel, MnistGivesItsOutputs) {
  const fs::path folder = fs::path(NNC_SOURCE_DIR) / "../shared/data/onnx";
  if (!fs::exists(folder)) GTEST_SKIP() << folder << " is absent";
  const onnx::Imported imported = onnx::import_model(proto::decode_model(read_bytes(folder / "mnist-8.onnx")));
  EXPECT_NE(imported.text.find("Conv2d(8, 16, 5, padding = 2)"), std::string::npos) << imported.text;
  const Tensor image = tensors(folder / "mnist-8_test_data", "input").at(0);
  EXPECT_EQ(mismatch(run_imported(imported, {image})[0], tensors(folder / "mnist-8_test_data", "output").at(0), 1e-4),
            "");
}

}  // namespace
}  // namespace nnc::testing
