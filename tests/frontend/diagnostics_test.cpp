// Each file in files/ is a series of faulty models. Each model ends with its expected message, on lines that start
// with `#|`. NNC_UPDATE=1 writes those lines afresh; a new model needs one, which may be empty, to mark its end.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "compiler/frontend/frontend.h"

namespace nnc::frontend {
namespace {

struct Case {
  std::string model;
  std::string expected;
};

std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases(1);
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.empty() && !cases.back().expected.empty()) {
      cases.emplace_back();
    } else {
      (line.starts_with("#|") ? cases.back().expected : cases.back().model) += line + '\n';
    }
  }
  return cases;
}

std::string message_for(const std::string& model) {
  try {
    elaborate(std::make_shared<Source>(Source{"model.nn", model}), {}, Mode::Training);
  } catch (const Error& error) {
    std::string message;
    std::istringstream lines(render(error));
    for (std::string line; std::getline(lines, line);) message += "#| " + line + '\n';
    return message;
  }
  ADD_FAILURE() << "no error for\n" << model;
  return "#|\n";
}

TEST(Diagnostics, Files) {
  for (const auto& entry : std::filesystem::directory_iterator(NNC_SOURCE_DIR "/tests/frontend/files")) {
    const bool update = std::getenv("NNC_UPDATE") != nullptr;
    std::string text;
    for (const auto& [model, expected] : read_cases(entry.path())) {
      const std::string message = message_for(model);
      text += (text.empty() ? "" : "\n") + model + message;
      EXPECT_TRUE(update || message == expected) << entry.path() << '\n' << model << expected << "but got\n" << message;
    }
    if (update) std::ofstream(entry.path()) << text;
  }
}

}  // namespace
}  // namespace nnc::frontend
