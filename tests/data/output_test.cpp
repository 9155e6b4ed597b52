#include <fcntl.h>
#include <png.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "support.h"
#include "tools/data/array/formats.h"
#include "tools/data/files/output_file.h"
#include "tools/data/predictions/predictions.h"

namespace nnc::data {
namespace {

namespace fs = std::filesystem;

class Outputs : public DataTest {
 protected:
  /// Each of `batches` has the values of every output.
  std::string predict(const std::string& name, const Predictions& predictions, const std::vector<Table2D>& batches) {
    const auto writer = open_predictions(path(name), predictions);
    for (const Table2D& batch : batches) writer->append(batch);
    writer->finish();
    return read(name);
  }

  [[nodiscard]] int64_t file_count() const { return std::distance(fs::directory_iterator(folder_), {}); }
};

const Output label = {"label", {DType::Int}, 2, {"y"}};
const Output chances = {"p", {DType::Float, {2}}, 0, {"y"}};

Values values_of(const Array& array) {
  Values values;
  for_each_number(array, [&](int64_t, double value) { values.push_back(value); });
  return values;
}

TEST_F(Outputs, ReplacingKeepsThePreviousFileItsModeAndItsLinks) {
  write_file(path("w"), "one", Previous::Keep);
  EXPECT_EQ(file_count(), 1);
  fs::permissions(path("w"), fs::perms::owner_read | fs::perms::owner_write);
  write_file(path("w"), "two", Previous::Keep);
  fs::create_symlink("w", path("link"));
  write_file(path("link"), "three");
  EXPECT_EQ(read("w"), "three");
  EXPECT_EQ(read("w.prev"), "one");
  EXPECT_EQ(fs::status(path("w")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Outputs, AFullDiskLeavesTheOldFileWhole) {
  write("w", "old");
  rlimit original = {};
  getrlimit(RLIMIT_FSIZE, &original);
  const rlimit small = {100, original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto result = fails([&] { write_file(path("w"), std::string(1000, 'x'), Previous::Keep); }, {"cannot write"});
  const auto zipped = fails([&] { predict("p.npz", {{chances}, 1}, {{{1, 2}}}); }, {"cannot write", "p.npz"});
  setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(result);
  EXPECT_TRUE(zipped);
  EXPECT_EQ(read("w"), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Outputs, AKilledWriterLeavesNothing) {
  const int unnamed = open(folder_.c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) GTEST_SKIP() << "this file system has no unnamed files";
  close(unnamed);
  write("w", "old");
  const auto write_and_die = [&] {
    OutputFile file(path("w"));
    file.write("new");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read("w"), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Outputs, OnlyAbandonedTemporaryFilesAreRemoved) {
  const auto last_week = fs::file_time_type::clock::now() - std::chrono::days(7);
  const std::string abandoned = write(".nnc-0123456789abcdef.tmp", "");
  fs::last_write_time(abandoned, last_week);
  fs::last_write_time(write(".nnc-notes.tmp", ""), last_week);
  write(".nnc-fedcba9876543210.tmp", "another run is writing this");
  check_writable(path("w"));
  EXPECT_FALSE(fs::exists(abandoned));
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Outputs, PathsAreCheckedEarly) {
  const std::vector<fs::path> inputs = {write("data.csv", "1")};
  fs::create_hard_link(inputs[0], path("same"));
  EXPECT_FAILS(check_writable(path("same"), inputs), "would replace", "data.csv");
  EXPECT_FAILS(check_writable(path("absent/w")), "No such file");
  EXPECT_FAILS(check_writable(folder_), "directory");
  check_writable(path("new"), inputs);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Outputs, CsvHasLabelsAsWrittenAndNoFormulas) {
  auto csv = [&](const std::string& labels) {
    return predict("p.csv", {{label, chances}, 2, Precision::F32, train(classifier, "a,y\n" + labels).schema},
                   {{{1}, {0.1F, 0.9F}}, {{0}, {1, 1e-10F}}});
  };
  EXPECT_EQ(csv("1,cat\n2,\"big, \"\"bad\"\" dog\"\n"),
            "label,\"p.big, \"\"bad\"\" dog\",p.cat\ncat,0.1,0.9\n\"big, \"\"bad\"\" dog\",1,1e-10\n");
  EXPECT_EQ(csv("1,=1+1\n2,@x\n"), "label,p.=1+1,p.@x\n'@x,0.1,0.9\n'=1+1,1,1e-10\n");
  EXPECT_EQ(csv("1,-1\n2,07\n"), "label,p.-1,p.07\n07,0.1,0.9\n-1,1,1e-10\n");
  EXPECT_EQ(predict("p.csv", {{label, chances}, 1, Precision::F64}, {{{1}, {0.1, 1.0 / 3}}}),
            "label,p.0,p.1\n1,0.1,0.3333333333333333\n");
}

TEST_F(Outputs, ArraysReadBack) {
  const Array array = read_npy(copy_bytes(predict("p.npy", {{chances}, 2}, {{{1, 2}}, {{3, 4}}})), "p");
  EXPECT_EQ(array.shape, (Shape{2, 2}));
  EXPECT_EQ(values_of(array), (Values{1, 2, 3, 4}));

  const Predictions both = {{label, chances}, 2, Precision::F64, train(classifier, "a,y\n1,3\n2,8\n").schema};
  const Archive archive = read_npz(copy_bytes(predict("p.npz", both, {{{1, 0}, {0.1, 2, 3, 4}}})), "p");
  EXPECT_EQ(values_of(archive.at("label")()), (Values{8, 3}));
  EXPECT_EQ(values_of(archive.at("p")()), (Values{0.1, 2, 3, 4}));
  EXPECT_FAILS(open_predictions(path("p.npy"), both), "--outputs");
}

TEST_F(Outputs, UnfinishedPredictionsReplaceNothing) {
  open_predictions(write("p.csv", "old"), {{chances}, 2})->append(Table2D{{1, 2}});
  EXPECT_EQ(read("p.csv"), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Outputs, ASheetDrawsImagesSideBySide) {
  const std::string file =
      predict("p.png", {{label, {"image", {DType::Float, {2, 2}}}}, 2}, {{{0, 0}, {0, 1, 0.2, 0, 1, 0, 0, 0}}});
  png_image image = {.version = PNG_IMAGE_VERSION};
  ASSERT_TRUE(png_image_begin_read_from_memory(&image, file.data(), file.size()));
  std::vector<uint8_t> pixels(PNG_IMAGE_SIZE(image));
  ASSERT_TRUE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr));
  ASSERT_EQ(std::pair(image.width, image.height), std::pair(10U, 6U));
  auto at = [&](int x, int y) -> double { return pixels[(y * image.width + x) * 3]; };
  EXPECT_EQ((Values{at(2, 2), at(3, 2), at(2, 3), at(6, 2), at(7, 2)}), (Values{0, 255, 51, 255, 0}));
  EXPECT_FAILS(open_predictions(path("p.png"), {{chances}, 1}), "shaped like an image");
}

}  // namespace
}  // namespace nnc::data
