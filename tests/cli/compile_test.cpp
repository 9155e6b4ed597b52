// `nnc compile`: C programs that link a model with libm alone, on this machine and under emulation.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include <fmt/format.h>

#include "tests/support/program/harness.h"

namespace nnc::testing {
namespace {

using fmt::format;

/// Where a compiled model runs.
struct Machine {
  std::string flags;  // for `nnc compile`
  std::string compiler = "cc";
  std::string runner;
};

#if defined(__x86_64__)
const std::vector<Machine> machines{{""},
                                    {"--target x86_64-linux-gnu", "cc", "qemu-x86_64 -cpu qemu64"},
                                    {"--cpu haswell", "cc", "qemu-x86_64 -cpu max"},
                                    {"--target aarch64-linux-gnu", "aarch64-linux-gnu-gcc -static", "qemu-aarch64"}};
#else
const std::vector<Machine> machines{{""}};
#endif

constexpr const char* strict = "-Wall -Wextra -pedantic -Werror";
const std::string examples = NNC_SOURCE_DIR "/examples";

std::vector<double> numbers_in(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<double>(stream), {}};
}

class Compile : public Cli {
 protected:
  static std::string shell(const std::string& command) {
    EXPECT_EQ(std::system(format("({}) > shell.out 2> shell.err", command).c_str()), 0)
        << command << "\n"
        << read("shell.out") << read("shell.err");
    return read("shell.out");
  }

  /// Builds and runs a `main` that sees model.h and an initialised `m`. `EXPECT` ends it with a message.
  static std::string run_main(const std::string& body, const Machine& machine = {},
                              const std::string& libraries = "model.a") {
    write("main.c", format(R"(#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include "model.h"
#define EXPECT(test) if (!(test)) return fprintf(stderr, "not so: %s\n", #test), 1
static model_model m;
int main(void) {{
  EXPECT(model_size() == sizeof m && model_init(&m) == 0);
{}
  return 0;
}}
)",
                           body));
    return shell(format("{} -std=c11 {} main.c {} -lm -o main && {} ./main", machine.compiler, strict, libraries,
                        machine.runner));
  }

  /// For a model of one input `x` and one output `y`: one by one and in a batch, against `nnc predict`.
  static void expect_predictions(const std::string& model, int features, bool takes_classes) {
    constexpr int rows = 75;
    std::vector<double> values;
    for (int index = 0; index < rows * features; ++index)
      values.push_back(takes_classes ? index * index % 7 : std::round(64 * std::sin(index)) / 64);
    write("model.nn", model + "\ntrain { loss = mean(square(y)) }\n");
    write("x.npy", npy(values, rows));
    run("train model.nn --data x=x.npy --epochs 1 --quiet");
    const std::string csv = run("predict model.nn --weights model.safetensors --data x=x.npy --quiet");
    const std::vector<double> expected = numbers_in(csv.substr(csv.find('\n')));

    for (const Machine& machine : machines) {
      SCOPED_TRACE(machine.flags);
      run("compile model.nn --weights model.safetensors -o model.a --quiet " + machine.flags);
      const std::vector<double> actual =
          numbers_in(run_main(format(R"(
  static const {0} x[] = {{{1}}};
  static float y[3][{2} * model_y_size];
  for (int row = 0; row < {2}; ++row) model_predict(&m, x + row * model_x_size, y[0] + row * model_y_size);
  model_predict_batch(&m, x, y[1], {2});
  model_predict_batch(&m, x, y[2], 66);
  model_predict_batch(&m, x + 66 * model_x_size, y[2] + 66 * model_y_size, {2} - 66);
  for (int way = 0; way < 3; ++way)
    for (int i = 0; i < {2} * model_y_size; ++i) printf("%.9g\n", y[way][i]);)",
                                     takes_classes ? "int32_t" : "float", fmt::join(values, ",\n"), rows),
                              machine));
      ASSERT_EQ(actual.size(), 3 * expected.size());
      for (size_t index = 0; index < actual.size(); ++index)
        ASSERT_NEAR(actual[index], expected[index % expected.size()], 2e-5) << index;
    }
  }

 private:
  static std::string npy(const std::vector<double>& values, size_t rows) {
    const std::string header =
        format("{:<117}\n",
               format("{{'descr': '<f8', 'fortran_order': False, 'shape': ({}, {})}}", rows, values.size() / rows));
    return std::string("\x93NUMPY\1\0\x76\0", 10) + header +
           std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
};

TEST_F(Compile, Dense) {
  expect_predictions(
      "input x: float[21]\nlayer a = Linear(21, 40)\nlayer b = Linear(40, 3)\noutput y = "
      "sin(b(gelu(a(standardize(x)))))",
      21, false);
}

TEST_F(Compile, Recurrent) {
  expect_predictions("input x: float[6, 3]\nlayer cell = LSTM(3, 10)\noutput y = cell(x)", 18, false);
}

TEST_F(Compile, Convolutional) {
  expect_predictions(
      "input x: float[1, 9, 9]\nlayer a = Conv2d(1, 5, 3, padding = 1)\nlayer n = BatchNorm(5)\noutput y = "
      "max_pool2d(relu(n(a(x))), 2)",
      81, false);
}

TEST_F(Compile, Attention) {
  expect_predictions(
      "input x: class(7)[5]\nlayer e = Embedding(7, 8)\nlayer n = LayerNorm(8)\nlet h = n(e(x))\noutput y = "
      "mean(attention(h, h, h, causal = true)[:, 0])",
      5, true);
}

TEST_F(Compile, DrawsForEachExampleSinceInitWhatNncPredictDoes) {
  write("model.nn", "output y = stack([uniform(), uniform(2, 3)])\n");
  const std::string csv = run("predict model.nn --examples 130 --quiet");
  const std::vector<double> expected = numbers_in(csv.substr(csv.find('\n')));
  run("compile model.nn -o model.a --quiet");
  const std::vector<double> actual = numbers_in(run_main(R"(
  float y[2 * 130], again[2 * 130];
  model_predict_batch(&m, y, 130);
  for (size_t count = 1; count < 130; ++count) {
    model_init(&m);
    model_predict_batch(&m, again, count);
    model_predict(&m, again + 2 * count);
    model_predict_batch(&m, again + 2 * (count + 1), 129 - count);
    EXPECT(memcmp(y, again, sizeof y) == 0 && *model_examples_drawn(&m) == 130);
  }
  *model_examples_drawn(&m) = 0;
  model_predict(&m, again);
  EXPECT(again[0] == y[0]);
  for (int i = 0; i < 2 * 130; ++i) printf("%.9g\n", y[i]);)"));
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t index = 0; index < actual.size(); ++index) ASSERT_NEAR(actual[index], expected[index], 1e-6) << index;
}

TEST_F(Compile, OutputsOfAnySizeShareArraysWithInputs) {
  write("model.nn",
        "input a: float[2]\ninput b: float[3]\noutput longer = concat([a, b])\noutput shorter = sum(a) - sum(b)\n");
  for (const char* flags : {"", "--batch 1"}) {
    run(format("compile model.nn -o model.a --quiet {}", flags));
    run_main(R"(
  static float a[2 * 200], b[3 * 200], longer[5 * 200], shorter[200], first[5 * 200], second[3 * 200];
  for (int i = 0; i < 3 * 200; ++i) b[i] = (float)(i * i % 97), a[i % 400] = (float)i;
  for (size_t count = 0; count <= 200; ++count) {
    EXPECT(model_predict_batch(&m, a, b, longer, shorter, count) == 0);
    for (size_t offset = 0; offset <= count; offset += count / 2 + 1) {
      memcpy(first + offset, a, count * 2 * sizeof *a);
      memcpy(second, b, sizeof b);
      EXPECT(model_predict_batch(&m, first + offset, second, first, second, count) == 0);
      EXPECT(memcmp(first, longer, count * 5 * sizeof *a) == 0 && memcmp(second, shorter, count * sizeof *a) == 0);
    }
  }
  EXPECT(model_predict_batch(&m, first, first + 400, first, shorter, 200) != 0);
  EXPECT(model_predict_batch(&m, a, second, longer, second + 100, 200) != 0);)");
  }
}

TEST_F(Compile, RefusesToPredictFromAClassOutOfRange) {
  write("model.nn", "input c: class(3)[2]\ninput idle: class(2)\noutput y = sum(float([1, 10, 100])[c])\n");
  for (const Machine& machine : machines) {
    run("compile model.nn -o model.a --quiet " + machine.flags);
    run_main(R"(
  int32_t c[2 * 70] = {2, 1}, idle = 2;
  float y[70] = {0};
  for (int at = 2; at < 2 * 70; ++at) {
    c[at] = at % 3 ? 3 : -1;
    EXPECT(model_predict_batch(&m, c, NULL, y, 70) != 0 && model_predict(&m, c + at / 2 * 2, NULL, y) != 0);
    c[at] = 0;
  }
  EXPECT(model_predict(&m, c, &idle, y) != 0 && y[0] == 0);
  EXPECT(model_predict_batch(&m, c, NULL, y, 70) == 0 && y[0] == 110 && y[69] == 2);)",
             machine);
  }
}

TEST_F(Compile, FillsMissingNumbersAsNncPredictDoes) {
  write("rows.csv", "a,kind,b,y\n1,oak,10,0\n2,elm,30,1\n6,oak,20,0\n");
  const std::string rest = "\ntarget y: float\nparam k = 1.0\ntrain { loss = mse(k * sum(seen), y) }\n";
  const auto seen = [&](const std::string& expression) {
    write("model.nn", "input x: float[4]\noutput seen = " + expression + rest);
    run("train model.nn --data rows.csv --steps 0 --quiet");
    run("compile model.nn --weights model.safetensors --train -o model.a --quiet");
    return numbers_in(run_main(R"(
  const float x[] = {NAN, NAN, 1, 7, 5, 1, 0, -NAN}, y[] = {0, 0}, endless[] = {INFINITY, 0, 0, 0};
  float seen[8];
  EXPECT(model_predict_batch(&m, x, seen, 2) == 0 && model_train(&m, endless, y, 1, NULL) != 0);
  for (int i = 0; i < 8; ++i) printf("%g\n", seen[i]);
  printf("%d\n", model_train(&m, x, y, 2, NULL) == 0);)"));
  };
  EXPECT_EQ(seen("x"), (std::vector<double>{3, 0, 1, 7, 5, 1, 0, 20, false}));
  EXPECT_EQ(seen("where(isnan(x), -1, x)"), (std::vector<double>{-1, -1, 1, 7, 5, 1, 0, -1, true}));
}

TEST_F(Compile, CarriesASeriesOverItsBlanks) {
  write("rows.csv", "level\n4.5\n4.5\n4.5\n4.5\n4.5\n4.5\n4.5\n4.5\n4.5\n");
  write("model.nn",
        "input x: float[7, 1]\ntarget level: float\nparam k = 1.0\noutput seen = x\n"
        "train { loss = mse(k * sum(x), level) }\n");
  run("train model.nn --data rows.csv --steps 0 --quiet");
  run("compile model.nn --weights model.safetensors -o model.a --quiet");
  EXPECT_EQ(numbers_in(run_main(R"(
  float x[] = {NAN, 2, NAN, NAN, NAN, NAN, 9};
  EXPECT(model_predict(&m, x, x) == 0);
  for (int i = 0; i < 7; ++i) printf("%g\n", x[i]);)")),
            (std::vector<double>{4.5, 2, 2, 2, 2, 2, 9}));
}

TEST_F(Compile, ChosenOutputsTakeOnlyTheirInputs) {
  write("model.nn",
        "input a: float\ntarget y: float\ninput b: float\nparam k = 2.0\noutput p = k * b\noutput q = a * p\n"
        "train { loss = mse(q, y) }\n");
  run("compile model.nn --outputs p --train -o model.a --quiet");
  run_main(R"(
  const float a = 5, b = 3, y = 31;
  float p, loss;
  EXPECT(model_predict(&m, &b, &p) == 0 && p == 6 && model_predict_batch(&m, &a, &p, 1) == 0 && p == 10);
  EXPECT(model_train(&m, &a, &b, &y, model_a_size, &loss) == 0 && loss == 1);)");
}

TEST_F(Compile, ReplacesOnlyItsOwnHeader) {
  run("compile line.nn -o line.o");
  run("compile line.nn -o line.a --train");
  EXPECT_PRED2(contains, read("line.h"), "line_train");
  const std::string foreign = "/* Calls the model that was compiled by nnc for us. */\n" + read("line.h");
  write("app.h", foreign);
  expect_failure("compile line.nn -o app.o", "app.h is not a header that nnc wrote");
  EXPECT_EQ(read("app.h"), foreign);
  EXPECT_FALSE(std::filesystem::exists("app.o"));
}

TEST_F(Compile, AStructForOneExampleHoldsLittleElse) {
  write("model.nn",
        "input x: float[4, 3000]\nlayer a = Conv1d(4, 4, 5)\nlayer b = Conv1d(4, 4, 5)\noutput y = b(relu(a(x)))\n");
  EXPECT_LE(records("compile model.nn --batch 1 -o model.o").at(0)["model_bytes"], 3 * 4 * sizeof(float[4][3000]));
}

TEST_F(Compile, AStructGrowsOnlyForBatchesThatAreFaster) {
  write("model.nn",
        "input x: float[1, 40, 12]\nlayer a = Conv2d(1, 48, [8, 4], stride = 2, padding = [4, 1])\n"
        "layer b = Conv2d(48, 48, 3, padding = 1, groups = 48)\nlayer c = Conv2d(48, 48, 1)\n"
        "output y = mean(relu(c(relu(b(relu(a(x)))))), [1, 2])\n");
  const auto bytes = [](const std::string& words) {
    return records("compile -o model.o --target x86_64-linux-gnu --cpu x86-64-v3 " + words).at(0)["model_bytes"];
  };
  EXPECT_LE(bytes("model.nn --precision bf16"), 2 * bytes("model.nn"));
  EXPECT_GT(bytes("line.nn"), bytes("line.nn --batch 1"));
}

const std::string learner = R"(
input x: float[2]
target kind: class(3)
layer first = Linear(2, 20)
layer head = Linear(20, 3)
output logits = head(dropout(tanh(first(x)), 0.2))
train {
  loss = cross_entropy(logits, kind)
  optimizer = adam(0.05 * cosine(step / steps))
  batch = 4
  epochs = 3
}
)";

TEST_F(Compile, TrainsToTheBitsOfNncTrain) {
  write("model.nn", learner);
  write("rows.csv", "a,b,kind\n0.5,1,0\n-1,2,1\n3,0.25,2\n1,1,1\n0,-2,0\n2,2,2\n");
  run("train model.nn --data rows.csv --no-shuffle --seed 5 --steps 0 -o start.safetensors --quiet");
  run("train model.nn --data rows.csv --no-shuffle --seed 5 --weights start.safetensors --quiet");
  expect_failure("compile model.nn --train -o model.o", "--steps");
  run("compile model.nn --weights start.safetensors --train --steps 6 --seed 5 -o model.o --quiet");
  const std::string weights = run_main(R"(
  const float x[] = {0.5F, 1, -1, 2, 3, 0.25F, 1, 1, 0, -2, 2, 2};
  const int32_t kind[] = {0, 1, 2, 1, 0, 2};
  float loss = 0;
  for (int epoch = 0; epoch < 3; ++epoch) {
    EXPECT(model_train(&m, x, kind, 4, NULL) == 0);
    EXPECT(model_train(&m, x + 8, kind + 4, 2, &loss) == 0 && loss > 0);
  }
  EXPECT(*model_step(&m) == 7);
  for (size_t i = 0; i < 40; ++i) printf("%.60g\n", *model_first_weight(&m, i / 2, i % 2));)",
                                       {}, "model.o");
  EXPECT_EQ(numbers_in(weights), tensor("model.safetensors", "first.weight"));
}

TEST_F(Compile, RefusesBadExamplesAndKeepsTheCallersFloatingPointState) {
  write("model.nn", learner);
  for (const Machine& machine : machines) {
    run("compile model.nn --train --steps 100 --batch 20 -o model.a --quiet " + machine.flags);
    run_main(R"(
  static model_model before;
  float x[2 * 21] = {0}, logits[3], again[3];
  int32_t kind[21] = {0};
  before = m;
  EXPECT(model_train(&m, x, kind, 0, NULL) != 0 && model_train(&m, x, kind, 21, NULL) != 0);
  for (int at = 0; at < 38; ++at) {
    x[at] = at % 2 ? NAN : -INFINITY;
    EXPECT(model_train(&m, x, kind, 19, NULL) != 0);
    x[at] = 0.3F;
    kind[at / 2] = at % 2 ? 3 : -1;
    EXPECT(model_train(&m, x, kind, 19, NULL) != 0);
    kind[at / 2] = 2;
  }
  EXPECT(memcmp(&before, &m, sizeof m) == 0);

  model_predict(&m, x, logits);
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  model_predict(&m, x, again);
  EXPECT(model_train(&m, x, kind, 19, NULL) == 0);
  EXPECT(fetestexcept(FE_ALL_EXCEPT) == 0 && fegetround() == FE_UPWARD && memcmp(logits, again, sizeof again) == 0);
  volatile float tiny = 1e-38F;
  EXPECT(tiny / 4 > 0);
  model_predict(&m, x, again);
  EXPECT(again[2] > logits[2]);)",
             machine);
  }
}

TEST_F(Compile, SaysWhenTrainingHasDiverged) {
  run("compile line.nn --train -o model.a --quiet");
  run_main(R"(
  const float x = 1, y = 1e30F;
  EXPECT(model_train(&m, &x, &x, 1, NULL) == 0 && model_train(&m, &x, &y, 1, NULL) == 2);)");
}

TEST_F(Compile, StreamsACellInPlaceBesideAnotherModel) {
  write("model.nn",
        "input x: float[1]\ninput h: float[5]\ninput c: float[5]\nlayer cell = LSTM(1, 5)\n"
        "let ((h2, c2), y) = cell.step((h, c), x)\noutput next_h = h2\noutput next_c = c2\n");
  write("whole.nn", "input x: float[4, 1]\nlayer cell = LSTM(1, 5)\noutput h = cell(x)[-1]\n");
  run("compile model.nn -o model.a --quiet");
  run("compile whole.nn -o whole.so --quiet");
  run_main(R"(
  static whole_model whole;
  const float x[] = {1, -2, 0.5F, 3};
  float h[5] = {0}, c[5] = {0}, last[5];
  EXPECT(whole_init(&whole) == 0);
  whole_predict(&whole, x, last);
  for (int time = 0; time < 4; ++time) model_predict(&m, x + time, h, c, h, c);
  for (int i = 0; i < 5; ++i) EXPECT(h[i] != 0 && fabsf(h[i] - last[i]) < 1e-6F);)",
           {}, "-include whole.h model.a ./whole.so");
}

TEST_F(Compile, KeepsUsersTextAsTextInCAndCpp) {
  write("model.nn",
        "const n\ninput double: float[1]\ninput m: float\ntarget NULL: class(n)\nlayer a = Linear(1, n)\n"
        "output count = a(double) * m\ntrain { loss = cross_entropy(count, NULL) }\n");
  write("rows.csv", "double,m,NULL\n1,1,\"*/ \"\"a\"\" \\\"\n2,1,caf\xc3\xa9?\?/\n");
  run("train model.nn --data rows.csv --quiet");
  run("compile model.nn --weights model.safetensors --train -o model.a --quiet");
  EXPECT_EQ(run_main(R"(  printf("%s|%s", model_NULL_label(0), model_NULL_label(1));)"), "*/ \"a\" \\|caf\xc3\xa9?\?/");
  shell(format("c++ -std=c++11 {} -fsyntax-only -x c++ main.c", strict));
}

#if defined(__x86_64__)
TEST_F(Compile, InitRefusesAnOlderProcessor) {
  write("main.c", "#include \"line.h\"\nstatic line_model m;\nint main(void) { return line_init(&m) == 0; }\n");
  for (const auto& [compiled, emulated] :
       {std::pair{"x86-64-v4", "max"}, {"haswell", "Nehalem"}, {"x86-64-v2", "qemu64"}}) {
    run(format("compile line.nn -o line.o --quiet --cpu {}", compiled));
    shell(format("cc main.c line.o -lm -o main && qemu-x86_64 -cpu {} ./main", emulated));
  }
}
#endif

TEST_F(Compile, LinksWithTheArgumentsInCC) {
  shell(format("CC='cc -Wl,-soname,libline.so.1' {}/nnc compile line.nn -o line.so", NNC_BINARY_DIR));
  EXPECT_TRUE(contains(read("line.so"), "libline.so.1"));
}

TEST_F(Compile, NamesWhatItCannotDo) {
  expect_failure("compile line.nn -o line.dll", ".so", 2);
  expect_failure("compile line.nn -o line.o --target riscv64-linux-gnu", "aarch64");
  expect_failure("compile line.nn -o line.o --target x86_64-linux-gnux32", "64-bit");
  expect_failure("compile line.nn -o line.o --cpu abacus", "abacus");
  EXPECT_FALSE(std::filesystem::exists("line.h"));
}

TEST_F(Compile, TheExamplesBuildAgainstAnInstalledCopy) {
  shell(
      format("{0} --install {1} --prefix prefix --strip && {0} -S prefix/share/nnc/examples/embed -B out -G Ninja "
             "-DCMAKE_PREFIX_PATH=$PWD/prefix -DCMAKE_C_FLAGS='{2}' && {0} --build out",
             NNC_CMAKE, NNC_BINARY_DIR, strict));
  const std::string plum = "4.7 5.8 56 16.3 0 0 0 1";
  EXPECT_TRUE(shell("out/classify " + plum).starts_with("plum"));
  EXPECT_TRUE(contains(shell("out/online"), "0.8 to position, 0.5 to force"));
  shell(format("prefix/bin/nnc compile {}/classifier.nn --weights out/fruit.safetensors -o fruit.so", examples));
  EXPECT_EQ(shell(format("python3 {}/embed/classify.py ./fruit.so {}", examples, plum)), shell("out/classify " + plum));

  EXPECT_TRUE(contains(read("prefix/share/man/man1/nnc.1"), ".SS nnc compile"));
  EXPECT_EQ(shell("bash -c 'source prefix/share/bash-completion/completions/nnc; COMP_WORDS=(nnc train --resu); "
                  "COMP_CWORD=2; _nnc prefix/bin/nnc; echo $COMPREPLY'"),
            "--resume\n");
}

TEST_F(Cli, BenchAccountsForTheWholeStep) {
  const Record bench =
      records("bench net.nn --set features=300 --set classes=10 --set width=100 --stage whole --batch 64").at(0);
  EXPECT_GT(bench["compile_ms"], 0);
  double flops = 0;
  double microseconds = 0;
  for (int kernel = 0; bench.numbers.contains(format("kernels/{}/us", kernel)); ++kernel) {
    flops += bench[format("kernels/{}/flops", kernel)];
    microseconds += bench[format("kernels/{}/us", kernel)];
  }
  EXPECT_EQ(flops, 2 * 64 * (2 * 300 * 100 + 3 * 100 * 10));
  EXPECT_GT(microseconds, 0);
  EXPECT_LE(microseconds, bench["step_us"] * 1.001);
}

}  // namespace
}  // namespace nnc::testing
