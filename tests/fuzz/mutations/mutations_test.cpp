// Runs each fuzz target on its seeds and on seeded mutations of them.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "targets.h"

namespace nnc::fuzz {
namespace {

constexpr int mutations_of_each_seed = 100;

std::string mutated(std::string bytes, std::mt19937& random) {
  constexpr std::string_view telling = "\"',;\t\r\n ()[]{}-.e019\xff";
  for (int edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    switch (random() % 6) {
      case 0: bytes[at] = static_cast<char>(random()); break;
      case 1: bytes[at] = telling[random() % telling.size()]; break;
      case 2: bytes.insert(at, 1, telling[random() % telling.size()]); break;
      case 3: bytes.erase(at, 1 + random() % 8); break;
      case 4: bytes.insert(at, bytes.substr(random() % bytes.size(), 12)); break;
      default: bytes.resize(at);
    }
  }
  return bytes;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& [name, target] : targets()) names.push_back(name);
  return names;
}

using Mutations = testing::TestWithParam<std::string>;

TEST_P(Mutations, AreRefusedCleanlyOrReadSoundly) {
  const Target target = targets().at(GetParam());
  int refused = 0;
  for (const auto& seed : std::filesystem::directory_iterator(NNC_SOURCE_DIR "/tests/fuzz/seeds/" + GetParam())) {
    std::ostringstream bytes;
    bytes << std::ifstream(seed.path(), std::ios::binary).rdbuf();
    EXPECT_TRUE(target(bytes.str())) << seed.path();
    std::mt19937 random(1);
    for (int i = 0; i < mutations_of_each_seed; ++i) {
      const std::string mutant = mutated(bytes.str(), random);
      ASSERT_NO_THROW(refused += !target(mutant)) << testing::PrintToString(mutant);
    }
  }
  EXPECT_GT(refused, 0);
}

INSTANTIATE_TEST_SUITE_P(, Mutations, testing::ValuesIn(target_names()), [](const auto& test) { return test.param; });

}  // namespace
}  // namespace nnc::fuzz
