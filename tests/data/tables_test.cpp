#include "support.h"
#include "tools/data/schema.h"
#include "tools/data/text/number.h"

namespace nnc::data {
namespace {

using Tables = DataTest;
using Names = std::vector<std::string>;

const std::string clean =
    "size,colour,mass,y\n1.5,red,1200,cat\n2.25,blue,3400,dog\n-3,red,560,cat\n4.5,blue,7800,eel\n";
const Table2D clean_features = {{1.5, 0, 1, 1200}, {2.25, 1, 0, 3400}, {-3, 0, 1, 560}, {4.5, 1, 0, 7800}};
const std::string clean_rows = clean.substr(clean.find('\n') + 1);

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string utf16(const std::string& ascii) {
  std::string bytes = "\xff\xfe";
  for (char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Numbers, AsPeopleWriteThem) {
  for (const auto& [text, value] : std::map<std::string, double>{{"+1.5", 1.5},
                                                                 {"-.5", -0.5},
                                                                 {"3504.", 3504},
                                                                 {"1E-3", 1e-3},
                                                                 {"1,234,567.5", 1234567.5},
                                                                 {"$1,200", 1200},
                                                                 {"-$3", -3},
                                                                 {"($3.50)", -3.5},
                                                                 {"12.5%", 0.125},
                                                                 {"5 €", 5},
                                                                 {"−2", -2},
                                                                 {"1'000", 1000}}) {
    EXPECT_EQ(parse_number(text), value) << text;
  }
  EXPECT_EQ(parse_number("1.234,5", ','), 1234.5);
  EXPECT_EQ(parse_number("1\u00a0234,5", ','), 1234.5);
  for (const char* text :
       {"", "-", "1,5", "0,123", "12,3456", "1.2.3", "--1", "1-2", "0x10", "nan", "?0.2", "12 kg", "$", "2020-01"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST_F(Tables, EveryWayOfSavingGivesTheSameExamples) {
  const std::string semicolons = replaced(clean, ",", ";");
  const std::map<std::string, std::string> variants = {
      {"clean", clean},
      {"byte-order mark", "\xef\xbb\xbf" + clean},
      {"UTF-16 with tabs", utf16(replaced(replaced(clean, ",", "\t"), "\n", "\r\n"))},
      {"CRLF", replaced(clean, "\n", "\r\n")},
      {"CR", replaced(clean, "\n", "\r")},
      {"double spaced", replaced(clean, "\n", "\r\r\n")},
      {"no last line end", clean.substr(0, clean.size() - 1)},
      {"gzip", gzip(clean)},
      {"semicolons", semicolons},
      {"decimal commas", replaced(semicolons, ".", ",")},
      {"and thousands", replaced(replaced(semicolons, ".", ","), "200;", ".200;")},
      {"quoted thousands", replaced(clean, "3400", "\"3,400\"")},
      {"bars", replaced(clean, ",", " | ")},
      {"aligned", replaced(replaced(clean, ",", "  \t "), "\n", " \n  ")},
      {"spaces round cells", replaced(clean, ",", " , ")},
      {"all quoted", "\"" + replaced(replaced(clean.substr(0, clean.size() - 1), ",", "\",\""), "\n", "\"\n\"") + "\""},
      {"trailing separators", replaced(clean, "\n", ",\n")},
      {"several of them", replaced(clean, "\n", ",,,\n")},
      {"only after rows", "size,colour,mass,y\n" + replaced(clean_rows, "\n", ",\n")},
      {"only after the header", "size,colour,mass,y,\n" + clean_rows},
      {"blank rows", replaced(clean, "dog\n", "dog\n\n  \n,,,\n") + ",,,\n\n"},
      {"title", "Animals, by size\n\n" + clean},
      {"padded title", "Animals,,,\n,,,\n" + clean},
      {"export details", "Exported,2024-01-05\nRows,4\n\n" + clean},
      {"padded notes", clean + ",,,\nSource: a survey,,,\n"},
      {"sep line", "sep=;\n" + semicolons},
      {"group names", "Body,,Body,\n" + clean},
      {"units", "size,colour,mass,y\ncm,,g,\n" + clean_rows},
      {"commented header", "# size,colour,mass,y\n" + clean_rows},
      {"comments", "# one two\n# a, b, c, d\n#\n" + replaced(clean_rows, "dog\n", "dog\n# checked\n")},
      {"ARFF", "% by hand\n@RELATION pets\n@attribute y {cat,dog,eel,fox}\n@data\n" + clean_rows},
      {"joined files", replaced(clean, "dog\n", "dog\nsize,colour,mass,y\n")},
      {"notes", clean + "\nSource: a survey, in spring\n"},
      {"totals", clean + "Total,,12960,\n"},
      {"no header", clean_rows},
      {"numbered header", "0,1,2,3\n" + clean_rows},
      {"pandas index",
       ",size,colour,mass,y\n0,1.5,red,1200,cat\n1,2.25,blue,3400,dog\n2,-3,red,560,cat\n3,4.5,blue,7800,eel\n"},
      {"R row names",
       "\"size\" \"colour\" \"mass\" \"y\"\n\"1\" 1.5 \"red\" 1200 \"cat\"\n\"2\" 2.25 \"blue\" 3400 \"dog\"\n"
       "\"3\" -3 \"red\" 560 \"cat\"\n\"4\" 4.5 \"blue\" 7800 \"eel\"\n"},
  };
  for (const auto& [name, text] : variants) {
    SCOPED_TRACE(name);
    try {
      const Dataset dataset = train(classifier, text, {.target_column = name == "numbered header" ? "3" : ""});
      EXPECT_EQ(examples(dataset.main, "x"), clean_features);
      EXPECT_EQ(scalars(dataset.main, "y"), (Values{0, 1, 0, 2}));
      EXPECT_EQ(saved_labels(dataset.schema, "y"), (Names{"cat", "dog", "eel"}));
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST_F(Tables, TextKeepsItsBytesAndAccentsCompose) {
  EXPECT_EQ(saved_labels(train(classifier,
                               "gr\xf6\xdf"
                               "e,y\n1,caf\xe9\n2,th\xe9\n")
                             .schema,
                         "y"),
            (Names{"caf\xe9", "th\xe9"}));
  EXPECT_EQ(scalars(train(classifier, "a,y\n1,caf\u00e9\n2,cafe\u0301\n3,tea\n").main, "y"), (Values{0, 0, 1}));
  EXPECT_EQ(saved_labels(train(classifier, "a,y\n1,\"x,\"\"1\"\"\nz\"\n2,5'10\"\n").schema, "y"),
            (Names{"5'10\"", "x,\"1\"\nz"}));
  EXPECT_EQ(train(classifier, "a\tnote\ty\n1\t\"no\tp\n2\tso\tq\n3\tyes\"\tp\n").main.rows.size(), 3);
}

TEST_F(Tables, FaultsNameTheirLineAndColumn) {
  const std::string top = "a,b,y\n1,\"two\nlines\",3\n\n";
  EXPECT_FAILS(train(regressor, top + "4,x,6\n7,x,9\n?0.2,x,1\n"), "line 7, column 1 (`a`)", "`?0.2`", "--missing");
  EXPECT_FAILS(train(regressor, top + "4,x,6\n4,x\n4,x,6\n"), "line 6", "2 cells");
  EXPECT_FAILS(train(regressor, top + "4,x,6\n4,x,6\n4,x,6,7\n"), "line 7", "4 cells");
  EXPECT_FAILS(train(regressor, top + "4,x,6\n4,x,6\n4,x,\"6\n"), "line 7", "quote");
  EXPECT_FAILS(train(regressor, top + "inf,x,6\n"), "line 5", "not finite");
  EXPECT_FAILS(train(regressor, top + "1e39,x,6\n"), "line 5", "--precision f64");
  EXPECT_FAILS(train(regressor, "a;y\n1,234;1\n2,500;2\n"), "line 2", "decimal comma");
  EXPECT_FAILS(train(regressor, "a;y\n1.5;1\n2.5;2\n3,5;3\n"), "line 4", "decimal mark");
  EXPECT_FAILS(train(classifier, "a,y\n1,0\n2,1\n3,l\n4,0\n"), "line 4", "`l`");
  EXPECT_FAILS(train(regressor, "a,y\n1,1\n1,1\nnull,1\n1,1\nnull,1\n1,1\n"), "line 4", "--missing");
  EXPECT_FAILS(train(regressor, clean), "holds text", "class(n)");
  EXPECT_FAILS(train("input x: float[3]\ntarget y: class(3)", clean), "4 features", "float[3]");
  EXPECT_FAILS(train(regressor, "a,y\n"), "table.csv");
  EXPECT_FAILS(train(regressor, "\n\n"), "empty");
}

TEST_F(Tables, TheTargetIsNeverGuessed) {
  const std::string table = "a,b,c\n1,2,3\n4,5,6\n";
  EXPECT_FAILS(train(regressor, table), "--target-column", "`a`, `b`, `c`");
  EXPECT_EQ(scalars(train(regressor, table, {.target_column = "B"}).main, "y"), (Values{2, 5}));
  EXPECT_EQ(examples(train(regressor, table, {.target_column = "1", .drop = {"c"}}).main, "x"), (Table2D{{2}, {5}}));
  EXPECT_EQ(examples(train("input x: float\ntarget y: float[2]", table, {.target_column = "c,a"}).main, "y"),
            (Table2D{{3, 1}, {6, 4}}));
  EXPECT_EQ(examples(train(regressor, "x,y,z\n1,2,3\n4,5,6\n", {.target_column = "z"}).main, "x"),
            (Table2D{{1, 2}, {4, 5}}));
  EXPECT_EQ(examples(train("input x: float[2]", table, {.target_column = "b"}).main, "x"), (Table2D{{1, 3}, {4, 6}}));
  EXPECT_FAILS(train(regressor, table, {.target_column = "d"}), "no column `d`");
  EXPECT_FAILS(train(regressor, table, {.target_column = "a", .drop = {"4"}}), "--drop", "`4`");
}

TEST_F(Tables, HeadersAreFoundOrAskedFor) {
  EXPECT_EQ(train(classifier, "low,a\nhigh,b\nlow,a\nhigh,b\n").main.rows.size(), 4);
  EXPECT_EQ(train(classifier, "price,kind\nlow,a\nlow,a\nlow,b\nlow,b\n", {.target_column = "2"}).main.rows.size(), 4);
  EXPECT_EQ(train(regressor, "0,1\n1,0\n").main.rows.size(), 2);
  EXPECT_EQ(train(regressor, "land,1990,1991,1992\nA,1,2,3\nA,4,5,6\n", {.target_column = "1992"}).main.rows.size(), 2);
  EXPECT_EQ(scalars(train("input x: float", "level\n1,5\n2,25\n").main, "x"), (Values{1.5, 2.25}));
  for (const char* table : {"n/a,u\n1,v\n2,w\n", "?1,u\n1,v\n2,u\n", "?1,2020-01-01\n1,2020-01-02\n2,2020-01-03\n"}) {
    EXPECT_FAILS(train(classifier, table), "line 1", "--no-header") << table;
  }
  EXPECT_EQ(train(classifier, "NA,u\n1,v\n2,v\n").main.rows.size(), 3);
  const std::string doubtful = "a,5,7\n1,2,3\n4,5,6\n";
  EXPECT_FAILS(train(regressor, doubtful), "line 1", "--header");
  EXPECT_EQ(scalars(train(regressor, doubtful, {.target_column = "7", .header = true}).main, "y"), (Values{3, 6}));
  EXPECT_FAILS(train(regressor, doubtful, {.header = false}), "line 1", "`a` is not a number");
  EXPECT_EQ(scalars(train(regressor, "0,1,2\n3,4,5\n", {.header = false}).main, "y"), (Values{2, 5}));
}

TEST_F(Tables, MissingCellsAreFilledAndCounted) {
  const Dataset dataset = train(regressor, "a,k,y\n1,p,1\nNA,?,2\n5,p,3\n100,z,\n-999.0,q,4\n", {.missing = {"-999"}});
  EXPECT_EQ(examples(dataset.main, "x"), (Table2D{{1, 1, 0}, {3, 0, 0}, {5, 1, 0}, {3, 0, 1}}));
  EXPECT_EQ(scalars(load_after(dataset, Purpose::Predict, regressor, write("new.csv", "a,k\n-999,p\n")).main, "x"),
            Values{3});
  EXPECT_TRUE(reports(dataset, {"5 rows, 3 features", "2 in `a`", "1 in `k`", "Skipped 1 row with no target"}));
}

TEST_F(Tables, UselessColumnsAreLeftOutAndLevelsAreKept) {
  const std::string table = "UserId,name,code,none,doors,y\n" + repeated(300, [](int i) {
                              return fmt::format("{},n{},{}{},,{},1\n", 900'000'000 + i, i, i % 3 ? "" : "PC ", i % 150,
                                                 i % 4 ? "2" : "5more");
                            });
  const Dataset dataset = train(regressor, table);
  EXPECT_EQ(examples(dataset.main, "x")[1], (Values{1, 0}));
  EXPECT_TRUE(reports(dataset, {"row numbers: `UserId`", "over 100 values: `name`, `code`", "empty: `none`"}));
  EXPECT_TRUE(reports(train(regressor, "n,grid,y\na,1,1\nb,1,2\n"), {"1 feature", "all different: `n`"}));
}

TEST_F(Tables, ARareSpellingIsASlipAndACommonOneIsNot) {
  const std::string rows = repeated(10, [](int) { return "male,AAbb,1\nfemale,aaBB,1\n"; });
  const Dataset dataset = train(regressor, "sex,genes,y\nMale.,AAbb,1\n" + rows);
  EXPECT_EQ(examples(dataset.main, "x")[0], (Values{0, 1, 1, 0}));
  EXPECT_TRUE(reports(dataset, {"`Male.` as `male`", "both `AAbb` and `aaBB`"}));
}

TEST_F(Tables, RowsBeyondTheFirstCanChangeAColumn) {
  const std::string top = "a;b;y\n" + repeated(70'000, [](int i) { return fmt::format("{};;1\n", i % 50); });
  const Table2D features = examples(train(regressor, top + "2,5;7;1\n").main, "x");
  EXPECT_EQ(features[69'999], (Values{49, 7}));
  EXPECT_EQ(features.back(), (Values{2.5, 7}));
  EXPECT_FAILS(train(regressor, top + "n/a;7;1\n"), "line 70002", "`n/a`");
}

TEST_F(Tables, LabelsKeepTheirValuesOrAreSorted) {
  auto classes = [&](const std::string& type, const std::string& labels) {
    return scalars(train("input x: float\ntarget y: " + type, "x,y\n0," + replaced(labels, " ", "\n0,")).main, "y");
  };
  EXPECT_EQ(classes("class(10)", "3 8.0 3"), (Values{3, 8, 3}));
  EXPECT_EQ(classes("class(classes)", "3 8 3"), (Values{0, 1, 0}));
  EXPECT_EQ(classes("class(classes)", "1.10 1.1 1.05"), (Values{2, 1, 0}));
  EXPECT_EQ(classes("class(10)", "7 007 8"), (Values{1, 0, 2}));
  EXPECT_EQ(classes("class(3)", "10 9 -1"), (Values{2, 1, 0}));
  EXPECT_EQ(classes("bool", "Yes no Yes"), (Values{1, 0, 1}));
  EXPECT_EQ(classes("bool", "2 1 2"), (Values{1, 0, 1}));
  EXPECT_EQ(classes("int", "16777217 -4"), (Values{16777217, -4}));
  EXPECT_FAILS(classes("class(2)", "a b c"), "3 labels", "class(2)");
  EXPECT_FAILS(classes("class(classes)", "a a"), "1 label");
  EXPECT_FAILS(classes("int", "1 2.5"), "line 3", "whole numbers");
  EXPECT_EQ(examples(train("input x: float\ntarget y: bool[2]", "5,yes,0\n6,no,1\n").main, "y"),
            (Table2D{{1, 0}, {0, 1}}));
}

TEST_F(Tables, NothingIsLearnedFromValidationRows) {
  const std::string table = "a,k,y\n" + repeated(40, [](int i) {
                              return fmt::format("{},k{},{}\n", i % 2 ? "" : std::to_string(1 << i / 2), i / 2, i);
                            });
  Request request = request_for(regressor, write("t.csv", table));
  request.valid = {"0.5"};
  request.precision = Precision::F64;
  const Dataset dataset = load(request);
  double sum = 0;
  int count = 0;
  std::set<int> categories;
  for (int row : dataset.main.rows) {
    categories.insert(row / 2);
    sum += row % 2 ? 0 : 1 << row / 2;
    count += row % 2 == 0;
  }
  ASSERT_LT(categories.size(), 20);
  EXPECT_EQ(dataset.sizes.at("features"), std::to_string(1 + categories.size()));
  EXPECT_DOUBLE_EQ(scalars({dataset.main.fields, {1}}, "x")[0], sum / count);

  request = request_for(regressor, write("t.csv", "a,b,y\n1,0,1\n3,0,2\n"), {.drop = {"b"}});
  request.valid = {write("v.csv", "y,a\n5,\n6,100\n")};
  EXPECT_EQ(scalars(*load(request).valid, "x"), (Values{2, 100}));
}

TEST_F(Tables, NewRowsAreTreatedAsInTraining) {
  const Dataset trained = train(classifier, clean);
  auto features = [&](const std::string& table) {
    return examples(load_after(trained, Purpose::Predict, classifier, write("new.csv", table)).main, "x");
  };
  EXPECT_EQ(features("MASS;extra;Colour ;size\n9;x;green;0,5\n;y;Red;1\n"), (Table2D{{0.5, 0, 0, 9}, {1, 0, 1, 3240}}));
  EXPECT_EQ(features("size,colour,mass,y\nNA,NA,NA,whale\n"), (Table2D{{1.3125, 0, 0, 3240}}));
  EXPECT_EQ(features("1,blue,2\n"), (Table2D{{1, 1, 0, 2}}));
  EXPECT_EQ(features(clean_rows), clean_features);
  EXPECT_FAILS(features("size,colour\n1,red\n"), "`mass` is missing");
  EXPECT_FAILS(features("1,2\n"), "by position");
  EXPECT_FAILS(features("size,colour,mass\n1,red,heavy\n"), "line 2", "`heavy`");

  auto evaluate = [&](const std::string& table) {
    return scalars(load_after(trained, Purpose::Eval, classifier, write("new.csv", table)).main, "y");
  };
  EXPECT_EQ(evaluate("size,colour,mass,y\n1,red,2,eel\n1,red,2,dog.\n"), (Values{2, 1}));
  EXPECT_FAILS(evaluate("size,colour,mass,y\n1,red,2,eel\n1,red,2,whale\n"), "line 3", "`whale`");
  EXPECT_FAILS(evaluate("size,colour,mass\n1,red,2\n"), "`y` is missing");
}

TEST_F(Tables, ATargetInFrontIsNotTakenForAFeature) {
  const Dataset trained = train(regressor, "9,1,2\n8,3,4\n", {.target_column = "1"});
  for (const char* table : {"5,6\n", "5,6,\n", "7,5,6\n", ",5,6\n"}) {
    EXPECT_EQ(examples(load_after(trained, Purpose::Predict, regressor, write("new.csv", table)).main, "x"),
              (Table2D{{5, 6}}))
        << table;
  }
}

TEST_F(Tables, NamedColumnsGoToTheirInputs) {
  const Dataset dataset = train("input user: class(classes)\ninput x: float[features]\ntarget y: float",
                                "a,y,user,b\n1,2,bo,3\n4,5,al,6\n");
  EXPECT_EQ(scalars(dataset.main, "user"), (Values{1, 0}));
  EXPECT_EQ(examples(dataset.main, "x"), (Table2D{{1, 3}, {4, 6}}));
  EXPECT_FAILS(train("input p: float\ninput q: float", "a,b\n1,2\n"), "no column named `p`");
}

TEST_F(Tables, DoublesSurviveAtDoublePrecision) {
  Request request = request_for(regressor, write("t.csv", "a,y\n0.1,1e300\n"));
  request.precision = Precision::F64;
  EXPECT_EQ(scalars(load(request).main, "x"), Values{0.1});
  EXPECT_EQ(scalars(load(request).main, "y"), Values{1e300});
}

TEST_F(Tables, TheColumnLimitIsExact) {
  const std::string row = repeated(99'999, [](int) { return "1,"; }) + "2\n";
  EXPECT_EQ(train(regressor, row).sizes.at("features"), "99999");
  EXPECT_FAILS(train(regressor, "1," + row), "limit of 100000");
}

}  // namespace
}  // namespace nnc::data
