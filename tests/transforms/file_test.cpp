// Each file in files/ is a graph that names its passes in a comment, and ends with the expected text after `#|`.
// NNC_UPDATE=1 writes that text afresh.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "compiler/transforms/passes.h"
#include "ir/graph/text.h"
#include "tests/support/difference.h"
#include "tests/support/random_graph.h"

namespace nnc::transforms {
namespace {

void check(const std::filesystem::path& path) {
  constexpr std::string_view passes_line = "# passes:";
  std::string input;
  std::string expected;
  std::vector<std::string> names;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    (line.starts_with("#|") ? expected : input) += line + '\n';
    if (!line.starts_with(passes_line)) continue;
    std::istringstream words(line.substr(passes_line.size()));
    for (std::string name; words >> name;) names.push_back(name);
  }
  ASSERT_FALSE(names.empty());

  const Graph before = parse_graph(std::make_shared<Source>(Source{path.string(), input}));
  const Graph after = run_passes(before, names);
  const Batch inputs = testing::random_inputs(before, 2, 1);
  EXPECT_EQ(testing::difference(evaluate(before, inputs, 2), evaluate(after, inputs, 2), 1e-12), "");

  std::string actual;
  std::istringstream lines(to_text(after));
  for (std::string line; std::getline(lines, line);) actual += "#| " + line + '\n';
  if (std::getenv("NNC_UPDATE") != nullptr) {
    std::ofstream(path) << input << actual;
  } else {
    EXPECT_EQ(actual, expected);
  }
}

TEST(Passes, Files) {
  for (const auto& entry : std::filesystem::directory_iterator(NNC_SOURCE_DIR "/tests/transforms/files")) {
    SCOPED_TRACE(entry.path().string());
    check(entry.path());
  }
}

TEST(Passes, RefusesAnUnknownName) { EXPECT_THROW(run_passes({}, {"inline"}), Error); }

}  // namespace
}  // namespace nnc::transforms
