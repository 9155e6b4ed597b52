// A scratch folder, and short ways to load files from it and look at the result.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tools/data/dataset.h"

namespace nnc::data {

using Values = std::vector<double>;
using Table2D = std::vector<Values>;

inline const std::string classifier = "input x: float[features]\ntarget y: class(classes)";
inline const std::string regressor = "input x: float[features]\ntarget y: float";

class DataTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }
  /// Gives the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::string read(const std::string& name) const;

  /// Trains on a table with this text.
  [[nodiscard]] Dataset train(const std::string& model, std::string_view table, const TableOptions& options = {}) const;

  std::filesystem::path folder_;
};

/// `model` is lines of `input` and `target`.
Request request_for(const std::string& model, const std::string& data, const TableOptions& options = {},
                    const frontend::Settings& settings = {});

/// As a later command would, with the weights of that training.
Dataset load_after(const Dataset& trained, Purpose purpose, const std::string& model, const std::string& data,
                   const TableOptions& options = {});

/// The first `width` numbers of each example, as compiled code would find them. By default, the stride.
Table2D examples(const Set& set, const std::string& field, int64_t width = 0);
Values scalars(const Set& set, const std::string& field);

/// Succeeds if the text, or the message of the `Error` that the action throws, has every part.
testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& parts);
testing::AssertionResult reports(const Dataset& dataset, const std::vector<std::string>& parts);
testing::AssertionResult fails(const std::function<void()>& action, const std::vector<std::string>& parts);

#define EXPECT_FAILS(action, ...) EXPECT_TRUE(fails([&] { static_cast<void>(action); }, {__VA_ARGS__}))

/// The pieces for 0 to `count` − 1, joined.
std::string repeated(int count, const std::function<std::string(int)>& piece);

std::string gzip(std::string_view bytes);

template <class T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace nnc::data
