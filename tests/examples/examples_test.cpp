// Runs the commands of examples/README.md briefly, and trains the quick examples to the end.
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;

class Examples : public Cli {
 protected:
  void SetUp() override {
    Cli::SetUp();
    fs::copy(NNC_SOURCE_DIR "/examples", ".", fs::copy_options::recursive);
  }

  /// A few pictures in Fashion-MNIST's format.
  static void write_pictures(const fs::path& folder) {
    constexpr char count = 20;
    std::string images{0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 28, 0, 0, 0, 28};
    std::string labels{0, 0, 8, 1, 0, 0, 0, count};
    for (int i = 0; i < count * 28 * 28; ++i) images += static_cast<char>(i * i % 251);
    for (int i = 0; i < count; ++i) labels += static_cast<char>(i % 10);
    fs::create_directory(folder);
    for (const std::string part : {"train", "t10k"}) {
      write(folder / (part + "-images-idx3-ubyte"), images);
      write(folder / (part + "-labels-idx1-ubyte"), labels);
    }
  }

  static Record trained(const std::string& words) { return records("train --threads 1 " + words).back(); }
};

TEST_F(Examples, EveryCommandOfTheReadmeRuns) {
  write_pictures("$fashion");
  std::string commands;
  std::istringstream readme(read("README.md"));
  for (std::string line; std::getline(readme, line);) {
    if (!line.starts_with("nnc ")) continue;
    SCOPED_TRACE(line);
    const std::string words = line.substr(4, line.find(" #") - 4);
    commands += words + '\n';
    if (!words.starts_with("train ") || contains(words, "--steps")) {
      run(words);
    } else {
      EXPECT_TRUE(std::isfinite(records(words + " --steps 2").back()["loss"]));
    }
  }
  for (const auto& entry : fs::directory_iterator(NNC_SOURCE_DIR "/examples")) {
    if (entry.path().extension() != ".nn" || !contains(read(entry.path()), "\ntrain ")) continue;
    EXPECT_TRUE(contains(commands, "train " + entry.path().filename().string())) << entry.path();
  }
}

TEST_F(Examples, TheDataIsWhatItsScriptWrites) {
  ASSERT_EQ(std::system("sh data/generate"), 0);
  for (const auto& entry : fs::directory_iterator("data")) {
    if (!entry.path().has_extension()) continue;
    EXPECT_TRUE(read(entry.path()) == read(entry.path().filename())) << entry.path();
  }
}

TEST_F(Examples, DescentFollowsItsFormula) {
  trained("descent.nn --steps 5");
  EXPECT_NEAR(tensor("descent.safetensors", "w")[0], 2 * std::pow(0.4, 5), 1e-6);
  EXPECT_NEAR(tensor("descent.safetensors", "b")[0], -3 * std::pow(0.8, 5), 1e-6);
}

TEST_F(Examples, TheSmallNetworkHasItsParameters) {
  EXPECT_EQ(records("check small_network.nn")[0]["parameters"], 62);
  EXPECT_EQ(records("check small_network.nn --set bias=false")[0]["parameters"], 50);
}

TEST_F(Examples, OnlyTheSquaredErrorChasesOutliers) {
  const std::string words = "outliers.nn --data data/outliers.csv --set penalty=";
  EXPECT_GT(trained(words + "mse")["distance_from_truth"], 1.5);
  EXPECT_LT(trained(words + "mae")["distance_from_truth"], 0.2);
  EXPECT_LT(trained(words + "huber")["distance_from_truth"], 0.2);
}

TEST_F(Examples, TheQuickOnesLearn) {
  EXPECT_EQ(trained("perceptron.nn --data data/switches.csv")["accuracy"], 1);
  EXPECT_GT(trained("adder.nn")["accuracy"], 0.99);
  EXPECT_GT(trained("classifier.nn --data data/fruit.csv --target-column kind --valid 0.2")["valid_accuracy"], 0.85);
  EXPECT_LT(trained("regressor.nn --data data/fruit.csv --target-column grams --valid 0.2")["valid_loss"], 0.05);
  EXPECT_LT(trained("forecaster.nn --data data/visitors.csv --valid 0.2")["valid_absolute_error"], 8);
  EXPECT_GT(
      trained("sentiment.nn --data data/reviews.csv --target-column opinion --words --valid 0.2")["valid_accuracy"],
      0.95);
}

}  // namespace
}  // namespace nnc::testing
