// What a file elaborates to, the limits, and that no text can crash the front end.
#include <pthread.h>

#include <filesystem>
#include <fstream>
#include <random>

#include <gtest/gtest.h>

#include "compiler/frontend/frontend.h"
#include "ir/graph/text.h"
#include "ir/graph/verify.h"

namespace nnc::frontend {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

std::shared_ptr<const Source> source(std::string text) {
  return std::make_shared<Source>(Source{"m.nn", std::move(text)});
}

Model model(const std::string& text, const Settings& settings = {}, Mode mode = Mode::Training) {
  return elaborate(source(text), settings, mode);
}

template <class Items>
Names names(const Items& items) {
  Names result;
  for (const auto& item : items) result.push_back(item.name);
  return result;
}

Names updated(const Model& model, const Stage& stage) {
  Names result;
  for (const Update& update : stage.updates)
    result.push_back(std::get<op::Input>(model.graph[update.variable].op).name);
  return result;
}

template <class Action>
testing::AssertionResult fails_with(const std::string& part, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(part) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

testing::AssertionResult refuses(const std::string& text, const std::string& part, const Settings& settings = {}) {
  return fails_with(part, [&] { model(text, settings); });
}

std::string repeated(const std::string& text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(Elaboration, CreatesOnlyTheParametersThatAreReached) {
  const Model m = model(R"(
    input x: float[3]
    module Pair(n) { layer a = Linear(n, n, bias = false); layer unused = Linear(n, n); fn forward(x) = a(x) }
    param scale: float = 2
    param copy = 3 * scale
    layer blocks[2] = Pair(3)
    output y = copy * blocks(x))");
  EXPECT_EQ(names(m.variables), (Names{"scale", "copy", "blocks.0.a.weight", "blocks.1.a.weight"}));
  EXPECT_EQ(m.layers[1].description, "Linear(3, 3, bias = false)");
}

TEST(Elaboration, BothModesHaveTheSameVariables) {
  const std::string text = R"(
    input x: float[2]
    param a: float = 1
    param b: float = 1
    layer norm = BatchNorm(2)
    output y = norm(if training then a * standardize(x) else b * data_mean(2 * x))
    train { loss = sum(y) })";
  const Names expected{"a",
                       "b",
                       "norm.weight",
                       "norm.bias",
                       "norm.running_mean",
                       "norm.running_var",
                       "norm.num_batches_tracked",
                       "x/data_mean",
                       "x/data_std",
                       "data/data_mean"};
  EXPECT_EQ(names(model(text).variables), expected);
  EXPECT_EQ(names(model(text, {}, Mode::Inference).variables), expected);
}

TEST(Elaboration, EqualStatisticsAreMeasuredOnce) {
  const Model m = model("input x: float\noutput a = standardize(x / 2)\noutput b = data_std(x / 2) + data_std(x / 3)");
  EXPECT_EQ(m.statistics.size(), 3);
}

TEST(Elaboration, AnOutputMayComeFromAScanThatAlsoReadsATarget) {
  const std::string text = R"(
    input x: float[3]
    target y: float[3]
    fn both(_, row) = (none, (2 * row[0], row[0] - row[1]))
    let (doubled, errors) = scan(both, none, (x, y))[1]
    output p = )";
  EXPECT_EQ(names(model(text + "doubled").outputs), Names{"p"});
  EXPECT_TRUE(refuses(text + "errors", "depends on the target `y`"));
}

TEST(Elaboration, AStageUpdatesWhatItsLossReachesAndIsNotFrozen) {
  const Model m = model(R"(
    input x: float[2]
    layer a = BatchNorm(2, affine = false)
    layer b = Linear(2, 2, bias = false)
    layer c = Linear(2, 2, bias = false)
    let h = a(x)
    train one { loss = sum(b(x) * stop_gradient(sign(c(x)))); optimizer = sgd(0.1); steps = 5e0; batch = 3 }
    train two { loss = sum(c(b(h))); optimizer = sgd(0.1, 0.9); freeze = [b]; clip_norm = 2; patience = 4 }
    train three { loss = sum(c(h)); optimizer = lbfgs(); freeze = a })");
  EXPECT_EQ(updated(m, m.stages[0]), (Names{"b.weight"}));
  EXPECT_EQ(updated(m, m.stages[1]),
            (Names{"a.running_mean", "a.running_var", "a.num_batches_tracked", "c.weight", "two/c.weight/velocity"}));
  EXPECT_EQ(updated(m, m.stages[2]), Names{});
  EXPECT_TRUE(m.stages[2].lbfgs && m.stages[2].trained.size() == 1);
  EXPECT_TRUE(m.stages[0].steps == 5 && m.stages[0].batch == 3 && !m.stages[0].epochs);
  EXPECT_TRUE(m.stages[1].epochs == 10 && m.stages[1].clip_norm == 2 && m.stages[1].patience == 4);
}

TEST(Elaboration, NodesSayWhereTheyCameFrom) {
  const Model m = model("input x: float[3]\nlayer fc = Linear(3, 2)\noutput y = fc(x)\ntrain { loss = sum(y) }");
  const Origin& origin = m.graph[m.outputs[0].value].origin;
  EXPECT_TRUE(origin.span.line() == 3 && origin.layer == "fc" && origin.name == "y" && origin.part == Part::Forward);
  EXPECT_EQ(m.graph[m.stages[0].updates[0].next].origin.part, Part::Update);
  for (const Node& node : m.graph.nodes())
    EXPECT_TRUE(node.origin.span.source && node.origin.span.source->path == "m.nn");
}

TEST(Elaboration, ALongSequenceIsNoLargerThanAShortOne) {
  const std::string text = "const n\ninput x: float[n, 2]\nlayer cell = LSTM(2, 3)\ntrain { loss = sum(cell(x)) }";
  EXPECT_EQ(model(text, {{"n", "10"}}).graph.size(), model(text, {{"n", "10000"}}).graph.size());
}

TEST(Elaboration, TextAsEditorsSaveItMeansTheSame) {
  const std::string clean = to_text(model("input x: float[2]\noutput y = x +\n  1 # one\noutput z = y\n").graph);
  for (const std::string end : {"\r\n", "\r"}) {
    const std::string text = "\xEF\xBB\xBFinput x: float[2]" + end + "output y = x +" + end +
                             "\t\xC2\xA0"
                             "1 # é" +
                             end;
    EXPECT_EQ(to_text(model(text + "output z = y").graph), clean);
  }
  EXPECT_TRUE(refuses(std::string("\xFF\xFEl\0e\0t\0", 8), "UTF-8"));
}

TEST(Settings, OverrideConsts) {
  const std::string text = R"(
    const n = 2; const f = relu; const style = "sum"; const shape = [n]
    output y = mse(f(ones(shape)), 0, reduction = style))";
  const Model m = model(text, {{"n", "1 + 2"}, {"f", "tanh"}, {"style", "none"}});
  EXPECT_EQ(m.graph[m.outputs[0].value].type.shape, Shape{3});
  EXPECT_NE(to_text(m.graph).find("tanh"), std::string::npos);
  EXPECT_TRUE(refuses(text, "did you mean `style`", {{"stile", "1"}}));
  EXPECT_TRUE(refuses(text, "cannot set `n` to `1 +`", {{"n", "1 +"}}));
}

TEST(Declarations, LeaveSizesOpen) {
  const auto text = source(R"(
    const features; const classes; const window = 3; const wide = 2 * features
    layer fc = Linear(wide, classes)
    input x: float[window + 1, features]
    target y: class(classes) = 0)");
  const auto fields = declarations(text, {});
  ASSERT_EQ(names(fields), (Names{"x", "y"}));
  EXPECT_TRUE(fields[0].shape[0].value == 4 && fields[0].shape[1].open == "features" && !fields[0].has_draw);
  EXPECT_TRUE(fields[1].is_target && fields[1].classes->open == "classes" && fields[1].has_draw);
  EXPECT_EQ(declarations(text, {{"features", "7"}})[0].shape[1].value, 7);
}

TEST(Imports, BringDefinitionsOnceAndRefuseCycles) {
  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("nnc-imports-{}", std::random_device{}());
  fs::create_directories(folder / "lib");
  std::ofstream(folder / "lib/size.nn") << "const n = 2\ninput ignored: float\ntrain { loss = ignored }";
  std::ofstream(folder / "lib/wide.nn") << "import \"size.nn\"\nfn wide() = zeros(2 * n)";
  std::ofstream(folder / "main.nn") << "import \"lib/wide.nn\"\nimport \"./lib/size.nn\"\noutput y = wide()";
  std::ofstream(folder / "loop.nn") << "import \"lib/../loop.nn\"";
  const Model m = elaborate(read_source(folder / "main.nn"), {{"n", "5"}}, Mode::Training);
  EXPECT_EQ(m.graph[m.outputs[0].value].type.shape, Shape{10});
  EXPECT_TRUE(m.fields.empty() && m.stages.empty());
  EXPECT_TRUE(fails_with("imports itself", [&] { elaborate(read_source(folder / "loop.nn"), {}, Mode::Training); }));
  EXPECT_TRUE(fails_with("cannot read", [&] { read_source(folder); }));
  fs::resize_file(folder / "main.nn", (16U << 20U) + 1);
  EXPECT_TRUE(fails_with("16 MiB", [&] { read_source(folder / "main.nn"); }));
  fs::remove_all(folder);
}

TEST(Limits, NestingIsBounded) {
  EXPECT_NO_THROW(model("let a = " + repeated("(", 256) + "1" + repeated(")", 256)));
  EXPECT_NO_THROW(model("let a = 1" + repeated(" + 1", 5000)));
  for (const std::string opener : {"(", "[", "-", "not ", "2 ** ", "if true then 1 else ", "abs("}) {
    EXPECT_TRUE(refuses("let a = " + repeated(opener, 5000), "nested")) << opener;
  }
  EXPECT_TRUE(refuses("let a = b" + repeated("[0]", 5000), "nested"));
  EXPECT_TRUE(refuses(repeated("module M {\n", 5000), "nested"));
  EXPECT_TRUE(refuses("fn f(g) = " + repeated("-", 200) + "g(g)\nlet a = f(f)", "nested"));
  EXPECT_TRUE(refuses("module M(m) { layer inner = m(m) }\nlayer a = M(M)", "nested"));
  EXPECT_TRUE(refuses("fn wrap(x) = (x,)\nlet a = [" + repeated("wrap, ", 300) + "](1)", "nested"));
}

TEST(Limits, TheDeepestModelsNeedNoDeepStackOfTheCaller) {
  const auto deepest = [](void*) -> void* {
    std::string calls = "input x: float\nfn f0(x) = x\n";
    for (int i = 1; i < 250; ++i) calls += fmt::format("fn f{}(x) = 1 + -f{}(x)\n", i, i - 1);
    const std::string brackets = "input x: float\noutput y = " + repeated("(1 + ", 255) + "x" + repeated(")", 255);
    for (const std::string& text : {calls + "output y = f249(x)", brackets}) {
      EXPECT_EQ(model(text + "\ninput last: float").outputs.size(), 1);
      EXPECT_EQ(declarations(source(text + "\ninput last: float"), {}).size(), 2);
      EXPECT_EQ(outline(source(text)).files.size(), 1);
    }
    EXPECT_TRUE(refuses("fn f(g) = g(g)\nlet a = f(f)", "nested"));
    return nullptr;
  };
  pthread_attr_t small;
  pthread_attr_init(&small);
  ASSERT_EQ(pthread_attr_setstacksize(&small, size_t{256} << 10U), 0);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &small, deepest, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&small);
}

TEST(Limits, WindowsMayPassThemButNoOutputMay) {
  const std::string start = "input x: float[2, 2, 2, 2, 2, 2, 2, 2]\nlet w = windows(x, 0, 2)\noutput y = ";
  EXPECT_EQ(model(start + "sum(w, -1)").outputs.size(), 1);
  for (const std::string output : {"w", "exp(w)", "windows(w, 1, 2)", "grad(sum(w * w), w)"}) {
    EXPECT_TRUE(refuses(start + output, "limit of 8 axes")) << output;
  }
  EXPECT_TRUE(refuses("input x: float[200000]\noutput y = windows(x, 0, 100000)", "more elements than the limit"));
}

TEST(Limits, RunawayProgramsAreRefused) {
  const auto doubling = [](const std::string& first, const std::string& rule) {
    std::string text = first + '\n';
    for (int i = 1; i < 60; ++i) text += fmt::format(fmt::runtime(rule), i, i - 1) + '\n';
    return text;
  };
  EXPECT_TRUE(refuses(doubling("const a0 = [1]", "const a{0} = [*a{1}, *a{1}]"), "limit"));
  EXPECT_TRUE(refuses(doubling("let a0 = ones(1)", "let a{0} = concat([a{1}, a{1}])"), "limit"));
  EXPECT_TRUE(refuses(doubling("fn f0(x) = x", "fn f{0}(x) = f{1}(f{1}(x))") + "let a = f59(1)", "limit"));
  EXPECT_TRUE(refuses("layer many[1000000] = Linear(1, 1)", "limit"));
  EXPECT_TRUE(refuses("let parts = split(zeros(1000000000), 1)", "limit"));
  EXPECT_TRUE(refuses("let a = 10 ** 30", "too large"));
}

/// Any work that grew with the square of these counts would meet the limit on steps.
TEST(Limits, ThousandsOfEachThingAreWithinThem) {
  const auto lines = [](int count, const std::string& line) {
    std::string text;
    for (int i = 1; i <= count; ++i) text += fmt::format(fmt::runtime(line), i, i - 1) + '\n';
    return text;
  };
  const std::string start = "input x: float[2000]\nlet h0 = x[0]\n";
  EXPECT_EQ(model(start + lines(10000, "output h{0} = sin(h{1})")).outputs.size(), 10000);
  EXPECT_EQ(model(start + lines(4000, "output h{0} = grad(h{1} * h{1}, h{1})")).outputs.size(), 4000);
  EXPECT_EQ(model(start + lines(2000, "output h{0} = standardize(x[{1}])")).statistics.size(), 4000);
  EXPECT_EQ(model(start + lines(3000, "param w{0} = 1; train s{0} {{ loss = w{0}; optimizer = sgd }}")).stages.size(),
            3000);
  const std::string chained = "param c0 = 1\n" + lines(4000, "let c{0} = sin(c{1}); param w{0} = c{0}");
  EXPECT_EQ(names(model(chained + "output y = w4000").variables), (Names{"c0", "w4000"}));
  const Model frozen = model("layer b[8000] = Linear(1, 1, false)\ntrain { loss = b([1]); freeze = b[1:] }");
  EXPECT_EQ(frozen.stages[0].trained.size(), 1);
}

/// Deletes, repeats or replaces a few words, numbers or symbols.
std::string mutated(const std::string& text, std::mt19937& random) {
  static const Names pieces{"0",  "-1",    "1",    "2147483648", "1e30",   "none",  "true", "[]", "()",
                            "x",  "\"s\"", "relu", "[0]",        "Linear", "adam",  "step", ",",  ":",
                            "\n", "*",     "-",    "@",          "(1, 2)", "[1.5]", "..."};
  Names words;
  for (const char c : text) {
    const bool continues = !words.empty() && std::isalnum(c) != 0 && std::isalnum(words.back().back()) != 0;
    (continues ? words.back() : words.emplace_back()) += c;
  }
  for (uint32_t count = 1 + random() % 2; count > 0;) {
    std::string& word = words[random() % words.size()];
    if (word == " ") continue;
    const uint32_t move = random() % 4;
    word = move == 0 ? "" : move == 1 ? words[random() % words.size()] : pieces[random() % pieces.size()];
    --count;
  }
  std::string result;
  for (const std::string& word : words) result += word;
  return result;
}

TEST(Properties, MutatedExamplesElaborateOrGiveAnError) {
  const int rounds = std::getenv("NNC_ROUNDS") != nullptr ? std::stoi(std::getenv("NNC_ROUNDS")) : 25;
  int accepted = 0;
  int refused = 0;
  for (const auto& entry : fs::directory_iterator(NNC_SOURCE_DIR "/examples")) {
    if (entry.path().extension() != ".nn") continue;
    std::string text;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      line = line.substr(0, line.find('#'));
      text += line + (line.starts_with("const") && line.find('=') == std::string::npos ? " = 3\n" : "\n");
    }
    std::mt19937 random(text.size());
    for (int round = 0; round < rounds; ++round) {
      const auto mutant = std::make_shared<const Source>(Source{entry.path().string(), mutated(text, random)});
      SCOPED_TRACE(mutant->text);
      try {
        declarations(mutant, {});
        const Model m = elaborate(mutant, {}, round % 2 == 0 ? Mode::Training : Mode::Inference);
        EXPECT_NO_THROW(verify(m.graph));
        ++accepted;
      } catch (const Error& error) {
        EXPECT_TRUE(error.span.source && !error.span.source->path.starts_with("prelude")) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace nnc::frontend
