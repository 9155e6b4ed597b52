// Real files, which are not part of the project. These tests are skipped without them.
#include <nlohmann/json.hpp>

#include "support.h"
#include "tools/data/array/formats.h"
#include "tools/data/table/records.h"

namespace nnc::data {
namespace {

const std::string root = NNC_SOURCE_DIR "/../shared/data/";

class PublicFiles : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(root)) GTEST_SKIP() << root << " is absent";
  }
};

Dataset open(const std::string& model, const std::string& name, const std::string& target = "") {
  return load(request_for(model, root + name, {.target_column = target}));
}

TEST_F(PublicFiles, Tables) {
  EXPECT_TRUE(reports(open(classifier, "tabular/iris.data"), {"150 rows, 4 features, 3 classes, no header"}));
  EXPECT_TRUE(reports(open(classifier, "tabular/winequality-red.csv", "quality"),
                      {"1599 rows, 11 features, 6 classes", "`3`", "`8`"}));
  EXPECT_EQ(scalars(open(regressor, "tabular/winequality-red.csv", "quality").main, "y")[3], 6);
  EXPECT_TRUE(reports(open(classifier, "tabular/penguins.csv", "species"),
                      {"344 rows, 10 features, 3 classes", "2 in `body_mass_g`", "11 in `sex`"}));
  const Dataset cars = open(regressor, "tabular/auto-mpg.data", "1");
  EXPECT_TRUE(reports(cars, {"398 rows, 7 features", "6 in column 4", "values: column 9"}));
  EXPECT_EQ(examples(cars.main, "x")[0], (Values{8, 307, 130, 3504, 12, 70, 1}));
}

TEST_F(PublicFiles, Titanic) {
  const Dataset trained = open(classifier, "tabular/titanic_train.csv", "Survived");
  EXPECT_TRUE(reports(trained, {"891 rows, 10 features", "row numbers: `PassengerId`", "`Name`, `Ticket`, `Cabin`"}));
  const std::string test = root + "tabular/titanic_test.csv";
  EXPECT_EQ(load_after(trained, Purpose::Predict, classifier, test).main.rows.size(), 418);
  EXPECT_FAILS(load_after(trained, Purpose::Eval, classifier, test), "`Survived` is missing");
}

TEST_F(PublicFiles, SeriesAndText) {
  const std::string forecaster = "input x: float[12, features]\ntarget y: float";
  EXPECT_TRUE(reports(open(forecaster, "series/airline-passengers.csv"), {"132 windows of 12, 1 feature"}));
  EXPECT_FAILS(open(forecaster, "series/walmart.csv", "Weekly_Sales"), "`Store`", "--id-column");
  const TableOptions by_store = {.target_column = "Weekly_Sales", .id_columns = {"Store"}};
  EXPECT_TRUE(reports(load(request_for(forecaster, root + "series/walmart.csv", by_store)),
                      {"45 series", "`Date`, read as dmy\n", "5895 windows of 12, 5 features"}));
  const std::string temperatures = "series/daily-minimum-temperatures-in-me.csv";
  EXPECT_FAILS(open(forecaster, temperatures), "line 567", "?0.2");
  EXPECT_TRUE(reports(load(request_for(forecaster, root + temperatures, {.missing = {"?0.2", "?0.8", "?0.1"}})),
                      {"3650 rows"}));
  EXPECT_EQ(
      open("input x: class(classes)[64]\ntarget y: class(classes)[64]", "text/tinyshakespeare.txt").sizes.at("classes"),
      "65");
  for (const char* name : {"text/imdb_labelled.txt", "text/yelp_labelled.txt"}) {
    EXPECT_TRUE(reports(open("input x: class(classes)[64]\ntarget y: class(2)", name), {"1000 rows"}));
  }
}

TEST_F(PublicFiles, CsvSpectrum) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(root + "formats/csv-spectrum/csvs")) {
    const Bytes text = read_file(entry.path());
    RecordReader reader(text.view, {});
    Record header;
    ASSERT_TRUE(reader.next(header));
    nlohmann::json rows;
    for (Record record; reader.next(record);) {
      nlohmann::json& row = rows.emplace_back();
      for (size_t i = 0; i < record.cells.size(); ++i) row[std::string(header.cells.at(i))] = record.cells[i];
    }
    const Bytes expected = read_file(root + "formats/csv-spectrum/json/" + entry.path().stem().string() + ".json");
    EXPECT_EQ(rows, nlohmann::json::parse(expected.view)) << entry.path();
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST_F(PublicFiles, Npy) {
  const std::string model = "input x: float[features]";
  const Table2D expected = examples(open(model, "formats/npy/ndarray-npy_f64_little_endian_standard.npy").main, "x");
  for (const std::string layout : {"little_endian_fortran", "big_endian_standard", "big_endian_fortran"}) {
    EXPECT_EQ(examples(open(model, "formats/npy/ndarray-npy_f64_" + layout + ".npy").main, "x"), expected);
  }
  EXPECT_FAILS(open(model, "formats/npy/libnpy_complex64.npy"), "complex");
  EXPECT_FAILS(open(model, "formats/npy/libnpy_unicode.npy"), "Unicode");
  EXPECT_FAILS(open(model, "formats/npy/npyz_structured.npy"), "structured");
  EXPECT_FAILS(open(model, "formats/npy/libnpy_int32_scalar.npy"), "scalar");
}

}  // namespace
}  // namespace nnc::data
