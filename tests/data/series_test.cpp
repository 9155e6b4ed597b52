// The order of a series' rows, and where its windows end.
#include <ctime>

#include <fmt/chrono.h>

#include "support.h"
#include "tools/data/text/date.h"

namespace nnc::data {
namespace {

const std::string forecaster = "input x: float[2, features]\ntarget y: float";

class TimeOrder : public DataTest {
 protected:
  [[nodiscard]] Values targets(const std::string& table, const TableOptions& options = {}) const {
    return scalars(train(forecaster, table, options).main, "y");
  }
};

/// Counted from Monday, 20 December 1999.
std::string day(int number, const std::string& format = "%F") {
  return fmt::format(fmt::runtime("{:" + format + "}"),
                     fmt::gmtime(std::time_t{945'648'000} + std::time_t{86'400} * number));
}

Values from(int first, int end) {
  Values values;
  for (int i = first; i < end; ++i) values.push_back(i);
  return values;
}

TEST(Dates, AsPeopleWriteThem) {
  for (const char* text :
       {"2001-02-03 16:30", "2001-02-03T17:30:00.0+01:00", "2/3/01 4:30 PM", "Sat, 3rd Feb 2001 16:30 GMT",
        "February 3, 2001 at 4:30pm", "20010203T1630", "200102031630", "Sat Feb 3 16:30:00 UTC 2001"}) {
    EXPECT_EQ(parse_date(text, {"mdy"}), 981'217'800) << text;
  }
  for (const char* text : {"1970-04", "4/1970", "Apr 1970", "1970Q2", "Q2 1970", "1970M04"})
    EXPECT_EQ(parse_date(text, {"dmy"}), 90 * seconds_per_day) << text;
  for (const char* text : {"2021-02-29", "1.2.10", "18-25", "May", "12:30", "3 kg", "555-12-3456", "10.0.0.1"})
    EXPECT_FALSE(is_date(text)) << text;
}

TEST_F(TimeOrder, AnyOrderAndSpellingGivesTheSameExamples) {
  for (const std::string format : {"%F", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "\"%B %d, %Y\"", "%Y%m%d", "%F %T"}) {
    for (const int stride : {1, 39, 7}) {
      const auto row = [&](int i) {
        return fmt::format("{},{}\n", day((i * stride + 39) % 40, format), (i * stride + 39) % 40);
      };
      const Dataset dataset = train(forecaster, "when,y\n" + repeated(40, row));
      EXPECT_EQ(scalars(dataset.main, "y"), from(2, 40)) << format << " " << stride;
      EXPECT_EQ(dataset.sizes.at("features"), "1");
    }
  }
  EXPECT_EQ(targets("day,y\n2020-01-03,3\n2020-01-02,2\n2020-01-01,1\n", {.drop = {"day"}}), Values{1});
  EXPECT_FAILS(targets("day,y\n2020-01-03,3\n2020-01-04,4\nsoon,2\n2020-01-01,1\n"), "line 4", "`soon`");
}

TEST_F(TimeOrder, NumbersTellTheTimeOnlyIfTheyLookLikeIt) {
  EXPECT_EQ(targets("year,y\n2004,4\n2003,3\n2002,2\n2001,1\n"), (Values{3, 4}));
  EXPECT_EQ(targets("at,y\n1600000002,2\n1600000004,4\n1600000001,1\n1600000003,3\n"), (Values{3, 4}));
  EXPECT_EQ(targets("month,year,y\n2,2001,4\n11,2000,1\n1,2001,3\n12,2000,2\n"), (Values{3, 4}));
  EXPECT_EQ(targets("date,time,y\n2020-01-02,0:00,3\n2020-01-02,1:00,4\n2020-01-01,22:00,1\n2020-01-01,23:00,2\n"),
            (Values{3, 4}));
  EXPECT_EQ(targets("hour,y\n22,1\n23,2\n0,3\n1,4\n"), (Values{3, 4}));
  const std::string laps = "time,y\n61.5,1\n60.25,2\n70,3\n65,4\n";
  EXPECT_FAILS(targets(laps), "--time-column", "--number");
  EXPECT_EQ(targets(laps, {.numbers = {"time"}}), (Values{3, 4}));
  EXPECT_EQ(targets(laps, {.time_columns = {"time"}}), (Values{4, 3}));
}

TEST_F(TimeOrder, RowsOfOneDateKeepTheirDirection) {
  EXPECT_EQ(targets("date,y\n" + repeated(20, [](int i) { return fmt::format("{},{}\n", day(9 - i / 2), 19 - i); })),
            from(2, 20));
}

TEST_F(TimeOrder, DoubtAboutDatesIsAskedAbout) {
  const std::string table = "date,y\n01/02/2020,1\n02/01/2020,2\n01/01/2020,3\n02/02/2020,4\n";
  EXPECT_FAILS(targets(table), "`date`", "--dates");
  const std::string months =
      repeated(24, [](int i) { return fmt::format("1/{}/{},{}\n", 1 + i % 12, 2000 + i / 12, i); });
  EXPECT_EQ(targets("date,y\n" + months), from(2, 24));
  EXPECT_EQ(targets("date,y\n1/2/2020,3\n2/1/2020,2\n1/1/2020,1\n3/1/2020,9\n", {.date_order = "dmy"}), Values{9});
  EXPECT_FAILS(targets("sent,paid,y\n2020-01-02,2020-02-01,1\n2020-01-01,2020-02-02,1\n2020-01-03,2020-02-03,1\n"),
               "--time-column");
}

TEST_F(TimeOrder, SeveralSeriesAreKeptApart) {
  for (const bool interleaved : {false, true}) {
    const std::string table = "site,date,y\n" + repeated(12, [&](int i) {
                                const int site = interleaved ? i % 2 : i / 6;
                                const int time = interleaved ? i / 2 : i % 6;
                                return fmt::format("{},{},{}\n", 10 - site, day(time), 100 * site + time);
                              });
    EXPECT_FAILS(targets(table), "`site`", "--id-column");
    Request request = request_for(forecaster, path("table.csv"), {.id_columns = {"site"}});
    request.valid = {"0.25"};
    const Dataset trained = load(request);
    EXPECT_EQ(scalars(trained.main, "y"), (Values{102, 103, 104, 2, 3, 4}));
    EXPECT_EQ(scalars(*trained.valid, "y"), (Values{105, 5}));
    const Dataset forecasts = load_after(trained, Purpose::Predict, forecaster, path("table.csv"));
    EXPECT_EQ(examples(forecasts.main, "x", 2).at(4), (Values{104, 105}));
    EXPECT_EQ(forecasts.keys.at(0).values.at(4), "9");
    EXPECT_EQ(forecasts.keys.at(1).values.at(4), day(5));
  }
  const std::string undated = "site,y\na,1\na,2\na,3\nb,4\nb,5\nb,6\n";
  EXPECT_FAILS(targets(undated), "`site`", "--id-column");
  EXPECT_FAILS(targets("site,y\n7,1\n7,2\n7,3\n8,4\n8,5\n8,6\n"), "`site`", "--id-column");
  EXPECT_EQ(targets(undated, {.categories = {"site"}}), (Values{3, 4, 5, 6}));
  EXPECT_EQ(targets(undated, {.id_columns = {"site"}}), (Values{3, 6}));
  EXPECT_FAILS(targets("date,y\n" + repeated(12, [](int i) { return fmt::format("{},{}\n", day(i % 6), i); })),
               "--id-column");
  EXPECT_FAILS(train(regressor, undated, {.id_columns = {"site"}}), "for a series");
}

TEST_F(TimeOrder, TimesThatWrapRoundKeepTheirOrder) {
  using Time = std::function<std::string(int)>;
  const std::vector<std::pair<std::string, Time>> files = {
      {"date", [](int i) { return day(i, "%d-%b"); }},
      {"date", [](int i) { return day(i, "%b %d 10:00:00"); }},
      {"year,month", [](int i) { return fmt::format("{},{}", 2011 + i / 12, (i + 3) % 12 + 1); }},
      {"date,hour", [](int i) { return fmt::format("{},{}", day(i / 24), (i + 1) % 24); }},
      {"date", [](int i) { return fmt::format("{} {}:{}0", day(0), i / 6 - (i >= 12), i % 6); }},
      {"date", [](int i) {
         return fmt::format("{} {}:00 {}", day((i - (i > 1)) / 24), (i - (i > 1)) % 24, i > 1 ? "EST" : "EDT");
       }}};
  for (const auto& [header, time] : files) {
    for (const bool reversed : {false, true}) {
      const auto row = [&](int i) {
        return fmt::format("{},{}\n", time(reversed ? 47 - i : i), reversed ? 47 - i : i);
      };
      EXPECT_EQ(targets(header + ",y\n" + repeated(48, row)), from(2, 48)) << time(0) << reversed;
    }
  }
}

TEST_F(TimeOrder, AGuessDoesNotSortWhatMayBeInOrder) {
  EXPECT_EQ(targets("date,y\n" + repeated(31, [](int i) { return fmt::format("{},{}\n", day(27 + i, "%d-%b"), i); })),
            from(2, 31));
  EXPECT_FAILS(targets("date,y\n" + repeated(40, [](int i) { return day(i * 7 % 40, "%d-%b") + ",1\n"; })), "no year",
               "--dates");
  const std::string swapped = "year,month,y\n" + repeated(24, [](int i) {
                                const int month = i == 4 ? 5 : i == 5 ? 4 : i;
                                return fmt::format("{},{},{}\n", 2001 + month / 12, month % 12 + 1, month);
                              });
  EXPECT_FAILS(targets(swapped), "`month`", "--time-column");
  EXPECT_EQ(targets(swapped, {.time_columns = {"year", "month"}}), from(2, 24));
  EXPECT_EQ(targets(swapped, {.drop = {"year", "month"}}).at(2), 5);
}

TEST_F(TimeOrder, WhatNoWrapExplainsIsSorted) {
  const auto months = [](int i) { return fmt::format("{},{}\n", day(392 + i * 487 / 16, "%b-%y"), i); };
  EXPECT_EQ(targets("date,y\n" + repeated(24, [&](int i) { return months((i + 12) % 24); })), from(2, 24));
  EXPECT_EQ(targets("date,y\n2020-01-01 1:00,1\n2020-01-01 2:00,3\n2020-01-01 1:30,2\n2020-01-01 2:30,4\n"),
            (Values{3, 4}));
}

TEST_F(TimeOrder, PeriodsAsPeopleWriteThem) {
  for (const char* table :
       {"year,quarter,y\n2002,Q2,4\n2002,Q1,3\n2001,Q4,2\n2001,Q3,1\n",
        "year,y\n1983-84,4\n1982-83,3\n1981-82,2\n1980-81,1\n", "year,y\nFY1994,4\nFY1993,3\nFY1992,2\nFY1991,1\n",
        "date,y\n1-11,1\n1-12,2\n2-01,3\n2-02,4\n", "year,month,y\n2001,11,1\n,12,2\n2002,1,3\n,2,4\n",
        "date,y\n2.1.21,4\n1.1.21,3\n31.12.20,2\n30.12.20,1\n"}) {
    EXPECT_EQ(targets(table), (Values{3, 4})) << table;
  }
  EXPECT_EQ(parse_date("2001年2月3日 4:30 p.m.", {"dmy"}), 981'217'800);
}

TEST_F(TimeOrder, SeriesThatSeldomShareATimeAreStillSeveral) {
  const auto late_shop = [](int i) { return fmt::format("{},{},1\n", i < 90 ? "a" : "b", day(i < 90 ? i : i - 6)); };
  EXPECT_FAILS(targets("shop,date,y\n" + repeated(96, late_shop)), "`shop`", "--id-column");
  const auto probes = [](int i) { return fmt::format("{},{} 0:{:02},{}\n", "abc"[i % 3], day(0), i, i % 3 * 100 + i); };
  EXPECT_FAILS(targets("probe,date,y\n" + repeated(30, probes)), "`probe`", "--id-column");
  const auto weekdays = [](int i) { return fmt::format("{},{}\n", day(i, "%a,%F"), i % 7 * 100); };
  EXPECT_EQ(targets("weekday,date,y\n" + repeated(70, weekdays)).size(), 68);
}

TEST_F(TimeOrder, WindowsSpanWeekendsButNoGap) {
  std::string table = "date,y\n";
  for (const int number : {2, 3, 4, 7, 8, 70, 71, 72}) table += fmt::format("{},{}\n", day(number), number);
  EXPECT_EQ(targets(table), (Values{4, 7, 8, 72}));
}

TEST_F(TimeOrder, BlanksTakeTheValueBeforeThem) {
  const auto windows = [&](const std::string& table, const TableOptions& options = {}) {
    return examples(load_after(train(forecaster, table, options), Purpose::Predict, forecaster, path("table.csv")).main,
                    "x", 2);
  };
  const Table2D carried = {{1, 2}, {2, 2}, {2, 6}};
  EXPECT_EQ(windows("y\n1\n2\n\"\"\n6\n"), carried);
  EXPECT_EQ(windows("date,y\n2020-01-04,6\n,\n2020-01-02,2\n2020-01-01,1\n,\n"), carried);
  EXPECT_EQ(windows("s,y\na,1\na,9\nb,\nb,2\nb,4\n", {.id_columns = {"s"}}), (Table2D{{1, 9}, {3, 2}, {2, 4}}));
}

TEST_F(TimeOrder, WeightsOfTheFirstReleaseKeepTheirWindows) {
  const std::string column = R"({"name":"y","kind":"number","fill":7.0})";
  const Dataset old{
      .sizes = {{"features", "1"}},
      .schema = R"({"columns":["date","y"],"header":true,"fields":{"x":{"classes":0,"windowed":true,"columns":[)" +
                column + "]}}}"};
  const auto windows = [&](const std::string& rows) {
    return examples(load_after(old, Purpose::Predict, forecaster, write("t.csv", "date,y\n" + rows)).main, "x", 2);
  };
  EXPECT_EQ(windows("2020-01-02,1\n2020-01-01,\n2021-01-01,3\n"), (Table2D{{1, 7}, {7, 3}}));
  EXPECT_EQ(windows(repeated(20, [](int i) { return fmt::format("{},{}\n", day(-i), -i); })).back(), (Values{-1, 0}));
}

}  // namespace
}  // namespace nnc::data
