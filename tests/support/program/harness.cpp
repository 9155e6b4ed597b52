#include "tests/support/program/harness.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tools/data/array/safetensors.h"

namespace nnc::testing {

namespace fs = std::filesystem;

const std::string line_model = R"(
const lr = 0.01
input x: float
target y: float
param w: float = 0
param b: float = 0
output guess = w * x + b
train {
  loss = mse(guess, y)
  metric miss = abs(guess - y)
  optimizer = sgd(lr)
  batch = 4
  epochs = 2
}
)";

const std::string net_model = R"(
const features
const classes
const width = 6
input x: float[features]
target kind: class(classes)
layer first = Linear(features, width)
layer normal = BatchNorm(width)
layer head = Linear(width, classes)
output logits = head(dropout(tanh(normal(first(standardize(x)))), 0.1))
train whole {
  loss = cross_entropy(logits, kind)
  metric accuracy = accuracy(logits, kind)
  optimizer = adam(0.03 * warmup(step, 5))
  batch = 8
  epochs = 12
  patience = 50
}
train top {
  loss = cross_entropy(logits, kind)
  metric accuracy = accuracy(logits, kind)
  optimizer = adamw(0.01 * cosine(step / steps), weight_decay = 0.1)
  freeze = [first]
  batch = 5
  epochs = 6
}
)";

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

void Cli::SetUp() {
  std::string name = fs::temp_directory_path() / "nnc-test-XXXXXX";
  ASSERT_NE(mkdtemp(name.data()), nullptr);
  fs::current_path(folder_ = name);
  setenv("NNC_CACHE_DIR", NNC_TEST_CACHE, 1);
  launcher.clear();

  write("line.nn", line_model);
  write("line.csv", "x,y\n1,3\n2,5\n3,7\n4,9\n5,11\n");
  write("net.nn", net_model);
  std::string table = "a,b,kind\n";
  for (int i = 0; i < 53; ++i) {
    const int kind = i % 3;
    table += fmt::format("{:.3f},{:.3f},{}\n", 100 + 10 * kind + std::sin(i), kind % 2 + std::cos(7 * i) / 4,
                         std::array{"ash", "birch", "cedar"}[kind]);
  }
  write("kinds.csv", table);
}

void Cli::TearDown() {
  fs::current_path(folder_.parent_path());
  fs::remove_all(folder_);
}

void Cli::write(const fs::path& path, const std::string& text) { std::ofstream(path, std::ios::binary) << text; }

std::string Cli::read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  return {std::istreambuf_iterator(file), {}};
}

std::vector<double> Cli::tensor(const fs::path& path, const std::string& name) {
  return data::read_safetensors(path).tensors.at(name).tensor.values;
}

pid_t Cli::start(const std::string& words, const std::function<void()>& prepare) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child != 0) return child;
  std::istringstream before(launcher);
  std::istringstream after(words);
  std::vector<std::string> arguments(std::istream_iterator<std::string>(before), {});
  arguments.emplace_back(NNC_PROGRAM);
  arguments.insert(arguments.end(), std::istream_iterator<std::string>(after), {});
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  if (std::freopen(fmt::format(".{}.out", getpid()).c_str(), "w", stdout) != nullptr &&
      std::freopen(fmt::format(".{}.err", getpid()).c_str(), "w", stderr) != nullptr) {
    if (prepare) prepare();
    execv(pointers.front(), pointers.data());
  }
  std::_Exit(127);
}

Outcome Cli::finish(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  const auto take = [&](const char* stream) {
    const std::string path = fmt::format(".{}.{}", child, stream);
    std::string text = read(path);
    fs::remove(path);
    return text;
  };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), take("out"), take("err")};
}

bool Cli::is_running(pid_t child) {
  siginfo_t info{};
  waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT);
  return info.si_pid == 0;
}

void Cli::await_write(pid_t child, const fs::path& path) {
  const auto identity = [&] {
    struct stat status{};
    stat(path.c_str(), &status);
    return std::pair(status.st_ino, status.st_mtim.tv_nsec);
  };
  for (const auto before = identity(); identity() == before && is_running(child);) usleep(100);
}

std::string Cli::run(const std::string& words) {
  const Outcome outcome = finish(start(words));
  EXPECT_EQ(outcome.status, 0) << "nnc " << words << "\n" << outcome.out << outcome.err;
  return outcome.out;
}

std::vector<Record> Cli::records(const std::string& words) {
  std::vector<Record> all;
  std::istringstream lines(run(words + " --json"));
  for (std::string line; std::getline(lines, line);) {
    Record& record = all.emplace_back();
    const nlohmann::json flat = nlohmann::json::parse(line).flatten();
    for (const auto& [path, value] : flat.items()) {
      if (value.is_string()) record.texts[path.substr(1)] = value;
      if (value.is_number()) record.numbers[path.substr(1)] = value;
      if (value.is_boolean()) record.numbers[path.substr(1)] = value.get<bool>() ? 1 : 0;
    }
  }
  return all;
}

void Cli::expect_failure(const std::string& words, const std::string& message, int status) {
  const Outcome outcome = finish(start(words));
  EXPECT_EQ(outcome.status, status) << "nnc " << words << "\n" << outcome.err;
  EXPECT_PRED2(contains, outcome.err, message) << "nnc " << words;
}

}  // namespace nnc::testing
