// Running compiled code: the caller's data as it is stored, and the cache.
#include "compiler/executable.h"

#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <future>

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "compiler/transforms/programs.h"
#include "tests/support/compiled/run.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;

Graph doubling() {
  const Model model = model_of("input x: float[3]\noutput y = 2 * x");
  return transforms::prediction(model, model.outputs);
}

/// The rows end where readable memory does.
template <class Stored>
void expect_windows(Storage storage, Stored extreme) {
  const size_t page = getpagesize();
  auto* pages =
      static_cast<std::byte*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  const std::array<Stored, 5> series{1, 2, 3, 4, extreme};
  Stored* first = reinterpret_cast<Stored*>(pages + page) - series.size();
  std::ranges::copy(series, first);

  for (const std::string& cpu : runnable_cpus()) {
    Executable executable(doubling(), {.batch = 20, .cpu = cpu, .data = {{"x", {storage, 1}}}});
    executable.bind("x", first);
    executable.run(std::array{2, 0});
    std::vector<float> y(6);
    executable.read(executable.find(transforms::value_result("y")), y);
    EXPECT_EQ(y, (std::vector<float>{6, 8, 2 * static_cast<float>(extreme), 2, 4, 6})) << cpu;
  }
  munmap(pages, 2 * page);
}

TEST(Executable, ReadsOverlappingRowsOfAnyStorageAndNothingPastThem) {
  expect_windows<uint8_t>(Storage::U8, 255);
  expect_windows<int8_t>(Storage::I8, -128);
  expect_windows<uint16_t>(Storage::U16, 65535);
  expect_windows<int16_t>(Storage::I16, -32768);
  expect_windows<uint32_t>(Storage::U32, 4'000'000'000);
  expect_windows<int32_t>(Storage::I32, -2'000'000'000);
  expect_windows<int64_t>(Storage::I64, -1'000'000'000'000);
  expect_windows<float>(Storage::F32, 0.5);
  expect_windows<double>(Storage::F64, 0.25);
}

TEST(Executable, RefusesACpuThatItDoesNotKnow) { EXPECT_THROW(Executable(doubling(), {.cpu = "abacus"}), Error); }

class Cache : public ::testing::Test {
 protected:
  void SetUp() override { setenv("NNC_CACHE_DIR", folder.c_str(), 1); }
  void TearDown() override {
    setenv("NNC_CACHE_DIR", "", 1);
    fs::remove_all(folder);
  }

  [[nodiscard]] std::vector<fs::path> entries() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::directory_iterator(folder))
      if (entry.file_size() > 0) paths.push_back(entry.path());
    return paths;
  }

  fs::path folder = fs::temp_directory_path() / fmt::format("nnc-cache-test-{}", getpid());
};

TEST_F(Cache, AHitWritesNothingAndOtherOptionsMiss) {
  const std::string object = compile(doubling(), {});
  fs::create_hard_link(entries().at(0), folder / "same");
  EXPECT_EQ(compile(doubling(), {}), object);
  EXPECT_EQ(fs::hard_link_count(folder / "same"), 2);
  fs::remove(folder / "same");
  EXPECT_NE(compile(doubling(), {.data = {{"x", {Storage::U8, 3}}}}), object);
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(Cache, RebuildsADamagedEntry) {
  const std::string object = compile(doubling(), {});
  const fs::path entry = entries().at(0);
  const size_t size = fs::file_size(entry);
  std::fstream(entry).seekp(200) << "damage";
  EXPECT_EQ(compile(doubling(), {}), object);
  fs::resize_file(entry, size / 2);
  EXPECT_EQ(compile(doubling(), {}), object);
  EXPECT_EQ(fs::file_size(entry), size);
}

TEST_F(Cache, TakesConcurrentWriters) {
  std::vector<std::future<std::string>> objects(6);
  for (auto& object : objects) object = std::async(std::launch::async, [] { return compile(doubling(), {}); });
  const std::string expected = compile_afresh(doubling(), {}).object;
  for (auto& object : objects) EXPECT_EQ(object.get(), expected);
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Cache, StaysWithinItsBound) {
  fs::create_directories(folder);
  const fs::path old = folder / "llvmcache-old";
  std::ofstream(old).put('x');
  fs::resize_file(old, 300 << 20);
  std::ofstream(folder / "notes.txt") << "not an entry";
  compile(doubling(), {});
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

}  // namespace
}  // namespace nnc::testing
