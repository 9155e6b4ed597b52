// Runs the program as a user would, in a folder of its own.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace nnc::testing {

struct Outcome {
  int status = 0;  // negative for the signal that killed it
  std::string out;
  std::string err;
};

/// A JSON object's values by their path, such as `loss` or `runs/0/set/lr`.
struct Record {
  std::map<std::string, double> numbers;  // bools too
  std::map<std::string, std::string> texts;

  double operator[](const std::string& path) const { return numbers.at(path); }
};

bool contains(const std::string& text, const std::string& part);

class Cli : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static void write(const std::filesystem::path& path, const std::string& text);
  static std::string read(const std::filesystem::path& path);
  static std::vector<double> tensor(const std::filesystem::path& path, const std::string& name);

  /// Starts `nnc` with these words. `prepare` runs in the child first.
  static pid_t start(const std::string& words, const std::function<void()>& prepare = {});
  static Outcome finish(pid_t child);
  static bool is_running(pid_t child);

  /// Returns once the file has been written anew, or the child has ended.
  static void await_write(pid_t child, const std::filesystem::path& path);

  /// Expects success, and returns the standard output.
  static std::string run(const std::string& words);

  /// The same with `--json`, a record for each line.
  static std::vector<Record> records(const std::string& words);

  static void expect_failure(const std::string& words, const std::string& message, int status = 1);

  /// Words that go before the program, such as `mpirun -n 2`.
  static inline std::string launcher;

 private:
  std::filesystem::path folder_;
};

/// `y = w * x + b` from zeros, by `sgd(lr)` on `mse`. The folder has it as line.nn, and five rows as line.csv.
extern const std::string line_model;

/// Two stages with dropout, batch statistics, schedules and a standardised input. The folder has it as net.nn,
/// and 53 rows of three kinds as kinds.csv.
extern const std::string net_model;

}  // namespace nnc::testing
