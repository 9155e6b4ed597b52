#include "support.h"
#include "tools/data/schema.h"

namespace nnc::data {
namespace {

using Series = DataTest;
using Text = DataTest;

const std::string forecaster = "input x: float[2, features]\ntarget y: float";
const std::string sales = "day,sold\n2020-01-01,1\n2020-01-02,2\n2020-01-03,3\n2020-01-04,4\n2020-01-05,5\n";
const std::string next_token = "input x: class(classes)[3]\ntarget y: class(classes)[3]";
const std::string sentiment = "input x: class(classes)[4]\ntarget y: bool";

TEST_F(Series, WindowsOverlapAndEndWithTheForecast) {
  for (const std::string& model : {forecaster, std::string("input x: float[2]\ntarget y: float[1]")}) {
    const Dataset trained = train(model, sales);
    EXPECT_EQ(examples(trained.main, "x", 2), (Table2D{{1, 2}, {2, 3}, {3, 4}}));
    EXPECT_EQ(scalars(trained.main, "y"), (Values{3, 4, 5}));
    EXPECT_EQ(trained.main.fields.at("x").size, 5 * sizeof(float));
    EXPECT_EQ(examples(load_after(trained, Purpose::Predict, model, path("table.csv")).main, "x", 2).back(),
              (Values{4, 5}));
  }
}

TEST_F(Series, TheTargetsOwnPastIsAFeature) {
  const Dataset dataset = train(forecaster, "y,rain\n1,10\n2,20\n,30\n6,40\n");
  EXPECT_EQ(examples(dataset.main, "x", 4), (Table2D{{2, 20, 2, 30}}));
  EXPECT_EQ(scalars(dataset.main, "y"), Values{6});
  EXPECT_TRUE(reports(dataset, {"Skipped 1 window"}));
}

TEST_F(Series, AClassTargetsPastIsOneHot) {
  const std::string model = "input x: float[2, features]\ntarget y: class(classes)";
  const Dataset trained = train(model, "y\n7\n3\n3\n7\n");
  for (const Dataset& dataset : {trained, load_after(trained, Purpose::Eval, model, path("table.csv"))}) {
    EXPECT_EQ(examples(dataset.main, "x", 4), (Table2D{{0, 1, 1, 0}, {1, 0, 1, 0}}));
    EXPECT_EQ(scalars(dataset.main, "y"), (Values{0, 1}));
  }
  EXPECT_EQ(scalars(train(forecaster, "covid\n1\n3\n9\n", {.target_column = "covid"}).main, "x"), Values{1});
}

TEST_F(Series, ValidationIsTheEndAndDoesNotLeak) {
  Request request = request_for(forecaster, write("s.csv", "y\n1\nNA\n2\n6\n100\n200\n"));
  request.valid = {"0.5"};
  const Dataset dataset = load(request);
  EXPECT_EQ(examples(dataset.main, "x", 2), (Table2D{{1, 1}, {1, 2}}));
  EXPECT_EQ(scalars(*dataset.valid, "y"), (Values{100, 200}));

  request = request_for("input x: float[2, 1]\ntarget y: float[2]", write("s.csv", "1\n2\n3\n4\n5\n6\n7\n"));
  request.valid = {"0.25"};
  EXPECT_EQ(examples(load(request).main, "y", 2), (Table2D{{3, 4}, {4, 5}}));
  EXPECT_EQ(examples(*load(request).valid, "y", 2), (Table2D{{6, 7}}));
}

TEST_F(Series, LongRowsAreWholeExamplesAndFaultsAreNamed) {
  EXPECT_EQ(examples(train("input x: float[2, 2]\ntarget y: float", "1,2,3,4,9\n5,6,7,8,9\n").main, "x"),
            (Table2D{{1, 2, 3, 4}, {5, 6, 7, 8}}));
  EXPECT_FAILS(train("input x: float[5, 1]\ntarget y: float", sales), "5 rows", "needs 6");
  EXPECT_FAILS(train("input x: float[length, 1]\ntarget y: float", sales), "--set length");
}

TEST_F(Text, RunningTextMovesOnByOne) {
  for (const char* text : {"abé\nbaébb",
                           "\xef\xbb\xbf"
                           "abe\u0301\r\nbaébb"}) {
    const Dataset dataset = load(request_for(next_token, write("t.txt", text)));
    EXPECT_EQ(dataset.sizes.at("classes"), "4");
    EXPECT_EQ(examples(dataset.main, "x"), (Table2D{{1, 2, 3}, {0, 2, 1}}));
    EXPECT_EQ(examples(dataset.main, "y"), (Table2D{{2, 3, 0}, {2, 1, 3}}));
    const Vocabulary vocabulary = saved_vocabulary(dataset.schema, "x");
    EXPECT_EQ(vocabulary.decode(vocabulary.encode("éa\n")), "éa\n");
    EXPECT_FAILS(vocabulary.encode("z"), "`z`");
  }
  const Dataset single =
      load(request_for("input x: class(classes)[3]\ntarget y: class(classes)", write("t.txt", "abcab")));
  EXPECT_EQ(scalars(single.main, "y"), (Values{0, 1}));
  EXPECT_FAILS(load(request_for(next_token, write("t.txt", "abc"))), "needs 4");
  EXPECT_FAILS(load(request_for("input x: class(2)[2]\ntarget y: class(2)[2]", path("t.txt"))), "3 classes");
  EXPECT_FAILS(saved_vocabulary(train(forecaster, sales).schema, "x"), "not trained on text");
}

TEST_F(Text, TheVocabularyComesFromTheTrainingPart) {
  Request request = request_for(next_token, write("t.txt", "abababababaza"));
  request.valid = {"0.5"};
  const Dataset dataset = load(request);
  EXPECT_EQ(dataset.sizes.at("classes"), "2");
  EXPECT_EQ(dataset.valid->rows, std::vector<int32_t>{2});
  EXPECT_TRUE(reports(dataset, {"Skipped 1 window", "`z`"}));
}

TEST_F(Text, SentencesAreCutOrPadded) {
  const Dataset trained = load(request_for(sentiment, write("s.txt", "\"a,b\t1\nb\t0\nab\"ab\t1\n")));
  EXPECT_EQ(examples(trained.main, "x"), (Table2D{{2, 4, 3, 5}, {5, 0, 0, 0}, {4, 5, 2, 4}}));
  EXPECT_EQ(scalars(trained.main, "y"), (Values{1, 0, 1}));
  EXPECT_EQ(examples(load_after(trained, Purpose::Eval, sentiment, write("r.txt", "\"a\"\t1\n\"b\"\t0\n")).main, "x"),
            (Table2D{{4, 0, 0, 0}, {5, 0, 0, 0}}));
  EXPECT_EQ(examples(load_after(trained, Purpose::Predict, sentiment, write("new.txt", "a,z\nb\n")).main, "x"),
            (Table2D{{4, 3, 1, 0}, {5, 0, 0, 0}}));
}

TEST_F(Text, WordsKeepTheCommonest) {
  const std::string table = "mood,review\nup,\"Good, isn’t it good\"\ndown,It isn't\nup,GOOD\n";
  const Dataset all =
      train("input x: class(classes)[length]\ntarget y: class(2)", table, {.header = true, .words = true});
  EXPECT_EQ(saved_vocabulary(all.schema, "x").tokens,
            (std::vector<std::string>{"", "<unknown>", "good", "isn't", "it"}));
  EXPECT_EQ(all.sizes.at("length"), "5");
  EXPECT_EQ(scalars(all.main, "y"), (Values{1, 0, 1}));
  EXPECT_EQ(examples(train("input x: class(4)[3]\ntarget y: bool", table, {.header = true, .words = true}).main, "x"),
            (Table2D{{2, 1, 3}, {1, 3, 0}, {2, 0, 0}}));
}

}  // namespace
}  // namespace nnc::data
