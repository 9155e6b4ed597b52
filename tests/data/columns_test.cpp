// What each column is taken for, and the flags that overrule that.
#include <cmath>

#include "support.h"
#include "tools/data/model/missing.h"
#include "tools/data/model/predicted.h"
#include "tools/data/schema.h"

namespace nnc::data {
namespace {

using Names = std::vector<std::string>;

class Columns : public DataTest {
 protected:
  [[nodiscard]] Table2D features(const std::string& table, const TableOptions& options = {}) const {
    return examples(train(regressor, table, options).main, "x");
  }

  [[nodiscard]] Table2D later(const Dataset& trained, const std::string& table,
                              const std::string& model = regressor) const {
    return examples(load_after(trained, Purpose::Predict, model, write("new.csv", table)).main, "x");
  }
};

const std::string lookup = "input x: class(classes)\ntarget y: float";

Model model_of(const std::string& text) {
  return frontend::elaborate(std::make_shared<const Source>(Source{"model.nn", text}), {}, frontend::Mode::Inference);
}

TEST_F(Columns, BlankRowsGetPredictions) {
  const Dataset pairs = train(regressor, "p,q,y\n1,10,0\n,,\n3,30,0\n");
  EXPECT_EQ(pairs.main.rows, (std::vector<int32_t>{0, 1}));
  EXPECT_EQ(later(pairs, "p,q\n,\n5,6\n\n,\n7,\n,\n"), (Table2D{{2, 20}, {5, 6}, {2, 20}, {7, 20}, {2, 20}}));
  EXPECT_EQ(later(pairs, "p\tq\n\t\n"), (Table2D{{2, 20}}));
  EXPECT_EQ(later(pairs, ",\n5,6\n"), (Table2D{{2, 20}, {5, 6}}));
  EXPECT_EQ(later(train(regressor, "p,y\n1,0\n3,0\n"), "p\n8\n\"\"\n9\n"), (Table2D{{8}, {2}, {9}}));
}

TEST_F(Columns, SemicolonsWinOverDecimalCommas) {
  const std::string rows = "Kiel;1,50\nBonn;2,25\nKiel;4,75\n";
  for (const std::string top : {"Ort;Wert\n", "sep=;\nOrt;Wert\n", "Ort;Wert, EUR\n", ""}) {
    EXPECT_EQ(scalars(train(regressor, top + rows, {.target_column = "2"}).main, "y"), (Values{1.5, 2.25, 4.75}))
        << top;
  }
  EXPECT_EQ(features("tags,y\na;b,1\nc;d,2\na;b,3\n"), (Table2D{{1, 0}, {0, 1}, {1, 0}}));
}

TEST_F(Columns, AMarkInDoubtIsAskedFor) {
  for (const char* table : {"p;y\n750;1\n1.500;2\n", "p,y\n750,1\n1.500,2\n"}) {
    EXPECT_FAILS(features(table), "line 3", "`p`", "--decimal");
    EXPECT_EQ(features(table, {.decimal_mark = ','}), (Table2D{{750}, {1500}}));
  }
  const std::string quoted = "p,y\n\"1,250\",1\n\"17,125\",2\n";
  EXPECT_FAILS(features(quoted), "`p`", "--decimal");
  EXPECT_EQ(later(train(regressor, quoted, {.decimal_mark = ','}), quoted), (Table2D{{1.25}, {17.125}}));
  EXPECT_EQ(features("p;y\n750;0,5\n1.500;2\n"), (Table2D{{750}, {1500}}));
  EXPECT_EQ(features("p,y\n750,1\n\"1,500\",2\n"), (Table2D{{750}, {1500}}));
  EXPECT_EQ(features("p,y\n\"$1,500\",2\n"), (Table2D{{1500}}));
  EXPECT_EQ(features("p,y\n1.250,1\n2.125,2\n"), (Table2D{{1.25}, {2.125}}));
  EXPECT_FAILS(later(train(regressor, "p,y\n750,1\n"), "p;q\n1.500;1\n"), "--decimal");
  EXPECT_FAILS(features("p;y\n" + repeated(110'000, [](int) { return "7;1\n"; }) + "1.500;1\n"), "--decimal");
}

TEST_F(Columns, TrainingsMarkHoldsOnlyForItsSeparator) {
  const Dataset commas = train(regressor, "p;y\n0,5;1\n1,5;1\n");
  EXPECT_EQ(later(commas, "p;q\n1.250;1\n"), (Table2D{{1250}}));
  EXPECT_EQ(later(commas, "p,q\n1.250,1\n"), (Table2D{{1.25}}));
  EXPECT_FAILS(later(train(regressor, "p,y\n0.5,1\n"), "p;q\n1,250;1\n"), "--decimal");
}

TEST_F(Columns, ARoundDecimalDoesNotMakeThousands) {
  EXPECT_FAILS(features("p,y\n\"1,377\",1\n3,1\n\"4,125\",1\n"), "--decimal");
  EXPECT_EQ(features("p\ty\n5.000\t1\n5.125\t1\n"), (Table2D{{5}, {5.125}}));
}

TEST_F(Columns, CodesAreNotDates) {
  for (const Names& codes : {Names{"10.10.10.1", "10.10.10.2", "10.10.11.3"},
                             {"11-1011", "11-2021", "11-2022"},
                             {"SEPT2", "DEC1", "OCT4"},
                             {"1.2.10", "1.2.11", "1.3.10"}}) {
    EXPECT_EQ(features("p,y\n" + repeated(9, [&](int i) { return codes[i % 3] + ",1\n"; })).at(0).size(), 3)
        << codes[0];
  }
  const auto dated = [](int i) { return fmt::format("{}.1.21,7,1\n", 1 + i % 20); };
  EXPECT_EQ(features("on,p,y\n" + repeated(40, dated)).at(0), Values{7});
}

TEST_F(Columns, MoneyIsANumber) {
  EXPECT_EQ(features("p,q,r,y\nUSD 10,R$ 1.5,(2.5),0\nUSD 20,R$ 2.5,4,0\n"), (Table2D{{10, 1.5, -2.5}, {20, 2.5, 4}}));
  EXPECT_EQ(features("p,y\nZone 1,0\nZone 2,0\nZone 1,0\n").at(0), (Values{1, 0}));
}

TEST_F(Columns, OnlyIndicesAndIdsAreRowNumbers) {
  EXPECT_EQ(features("PATIENTID,amount_paid,lipid,y\n8,1,3,0\n7,2,9,0\n"), (Table2D{{1, 3}, {2, 9}}));
  EXPECT_EQ(features(",p,y\n0,5,1\n1,6,1\n0,7,1\n"), (Table2D{{5}, {6}, {7}}));
  EXPECT_EQ(features("grid,userID,id_card,y\n1,2,3,0\n4,5,6,0\n"), (Table2D{{1}, {4}}));
  EXPECT_EQ(features("grid,userID,y\n1,2,0\n4,5,0\n", {.numbers = {"userID"}}), (Table2D{{1, 2}, {4, 5}}));
}

TEST_F(Columns, CategoriesCanBeDeclaredAndAreStoredAsCodes) {
  const std::string table =
      "zip,town,y\n" + repeated(150, [](int i) { return fmt::format("{},t{:03},1\n", 8 + i % 3, i); });
  const Dataset trained = train(regressor, table, {.categories = {"zip", "2"}});
  EXPECT_EQ(trained.main.fields.at("x").size, sizeof(float) * 150 * 2);
  Table2D expected(2, Values(153));
  expected[0][2] = expected[0][3 + 140] = 1;
  EXPECT_EQ(later(trained, "zip,town\n10.0,t140\n11,\n"), expected);
  EXPECT_FAILS(train(regressor, table, {.categories = {"zip"}, .numbers = {"zip"}}), "--number", "`zip`");
  EXPECT_FAILS(load_after(trained, Purpose::Eval, regressor, path("table.csv"), {.numbers = {"zip"}}), "trained with");
}

TEST_F(Columns, AMarkerCanBeAnOrdinaryValue) {
  const Dataset trained = train(classifier, "p,y\n1,NA\n2,SA\n3,?\n", {.not_missing = {"NA"}});
  EXPECT_EQ(saved_labels(trained.schema, "y"), (Names{"NA", "SA"}));
  EXPECT_EQ(scalars(load_after(trained, Purpose::Eval, classifier, path("table.csv")).main, "y"), (Values{0, 1}));
}

TEST_F(Columns, UnitsAreReadAndDatesAreLeftOut) {
  const Dataset trained =
      train(regressor, "age,on,y\n1 year,2020-01-01,0\n2.5 years,2020-01-01,0\n4 years,2 Jan 2020,0\n");
  EXPECT_EQ(examples(trained.main, "x"), (Table2D{{1}, {2.5}, {4}}));
  EXPECT_TRUE(reports(trained, {"as dates: `on`"}));
  EXPECT_EQ(later(trained, "age\n7 years\n8\n"), (Table2D{{7}, {8}}));
  EXPECT_FAILS(later(trained, "age\n7 months\n8 months\n"), "`7 months`");
}

TEST_F(Columns, TruthsMatchInAnySpelling) {
  EXPECT_EQ(later(train(regressor, "on,y\nTrue,0\nFalse,0\nTrue,0\n"), "on\n0\n1.0\nyes\n"),
            (Table2D{{1, 0}, {0, 1}, {0, 1}}));
  EXPECT_EQ(later(train(regressor, "on,y\n1,0\n0,0\n"), "on\nFALSE\nTRUE\n"), (Table2D{{0}, {1}}));
  EXPECT_EQ(later(train(regressor, "sex,y\nF,0\nM,0\nF,0\n"), "sex\n0\n"), (Table2D{{0, 0}}));
}

TEST_F(Columns, Latin1MatchesUtf8) {
  const Dataset trained = train(regressor, "caf\u00e9,y\nth\u00e9,0\nth\u00e9,0\nvin,0\n");
  EXPECT_EQ(later(trained, "caf\xe9\nth\xe9\n"), (Table2D{{1, 0}}));
}

TEST_F(Columns, VariationThatFloatsLoseIsRefused) {
  Request request = request_for(regressor, write("t.csv", "p,y\n900000001,0\n900000002,0\n900000007,0\n"));
  EXPECT_FAILS(load(request), "`p`", "--precision f64");
  request.precision = Precision::F64;
  EXPECT_EQ(scalars(load(request).main, "x")[2], 900000007);
  EXPECT_EQ(features("p,y\n16000001,0\n16000002,0\n")[1], Values{16000002});
}

TEST_F(Columns, IdsStayDistinctAndUnknownOnesHaveAClass) {
  const Dataset trained = train(lookup, "x,y\n90000000000000001,0\n,0\n90000000000000002,0\n4,0\n");
  EXPECT_EQ(trained.sizes.at("classes"), "4");
  EXPECT_EQ(scalars(trained.main, "x"), (Values{1, 3, 2, 0}));
  EXPECT_EQ(later(trained, "x\n4.0\n90000000000000003\n90000000000000002.0\nNA\n", lookup),
            (Table2D{{0}, {3}, {2}, {3}}));
  EXPECT_EQ(later(trained, "x\n4\n04\n", lookup), (Table2D{{0}, {3}}));

  const Dataset games = train("input home: class(classes)\ninput away: class(classes)", "home,away\nb,a\nc,b\n");
  EXPECT_EQ(scalars(games.main, "home"), (Values{1, 2}));
  EXPECT_EQ(scalars(games.main, "away"), (Values{0, 1}));
}

TEST_F(Columns, ScoringLearnsNothingFromItsFile) {
  const auto score = [&](const std::string& table) {
    return load_after({}, Purpose::Eval, "input x: float[2]\ntarget y: class(3)", write("t.csv", table));
  };
  EXPECT_EQ(scalars(score("p,q,y\n1,2,2\n3,4,1\n").main, "y"), (Values{2, 1}));
  EXPECT_FAILS(score("p,q,y\n1,2,oak\n3,4,yew\n"), "`oak`", "--steps 0");
  EXPECT_FAILS(score("p,q,y\n1,2,1\n3,4,3\n"), "line 3", "`3`");
  EXPECT_FAILS(score("p,q,y\n1,2,0\n3,,1\n"), "`q`", "no mean");
  EXPECT_FAILS(score("p,y\nred,0\nred,1\nblue,1\n"), "`p`", "categories");
  EXPECT_FAILS(load_after({}, Purpose::Eval, "input x: class(9)[2]\ntarget y: class(9)[2]", write("t.txt", "abcab")),
               "vocabulary");
}

TEST_F(Columns, OtherFormatsAreNamed) {
  EXPECT_FAILS(train(regressor, "PK\x03\x04....xl/workbook.xml", {.target_column = "a"}), "Excel");
  EXPECT_FAILS(train(regressor, "PAR1....PAR1"), "Parquet");
}

TEST_F(Columns, MissingValuesReachAModelThatTestsForThem) {
  EXPECT_EQ(fields_tested_for_nan(model_of("input a: float[2]\ninput b: float\nparam w: float = 1\n"
                                           "output p = isnan(a[1] / 2)\noutput q = isnan(w * b)")),
            std::set<std::string>{"a"});
  Request request = request_for("input x: float[1]\ntarget y: float[2]", write("t.csv", "p,u,v\n1,2,\n,3,4\n1,5,6\n"),
                                {.target_column = "u,v"});
  request.tested_for_nan = {"y"};
  EXPECT_EQ(scalars(load(request).main, "x"), (Values{1, 1, 1}));
  EXPECT_TRUE(std::isnan(examples(load(request).main, "y")[0][1]));
  request.tested_for_nan = {"x"};
  EXPECT_TRUE(std::isnan(scalars(load(request).main, "x").at(0)));
}

TEST(Labelling, OnlyThoseOfTheTargetCarryItsLabels) {
  const Model model = model_of(R"(
input x: float[3]
target y: class(2)
layer body = Linear(3, 2)
layer head = Linear(2, 2)
layer aside = Linear(2, 2)
output hidden = relu(body(x))
output other = aside(hidden)
output cluster = argmax(hidden)
output p = softmax(head(hidden))
output best = argmax(p)
output positive = p[1] > 0.3
output negative = p[0] > 0.3
output sure = max(p) > 0.9
output extremes = concat([[min(p)], [max(p)]])
train { loss = cross_entropy(head(hidden), y) + sum(square(other)) })");
  Names predicting;
  for (const NamedValue& output : model.outputs) {
    if (predicts(model, output, "y")) predicting.push_back(output.name);
  }
  EXPECT_EQ(predicting, (Names{"p", "best", "positive"}));
}

}  // namespace
}  // namespace nnc::data
