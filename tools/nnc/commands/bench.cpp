// `nnc bench`: where the time goes, in compiling a step and in running it on random data.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ctime>
#include <numeric>

#include "compiler/peak.h"
#include "compiler/pipeline.h"
#include "tools/nnc/json.h"
#include "tools/nnc/open.h"
#include "tools/nnc/terminal.h"
#include "tools/train/problem/initialise.h"
#include "tools/train/problem/program.h"
#include "tools/train/problem/random_data.h"

namespace nnc::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int64_t most_batches = 32;
constexpr int64_t most_data_elements = 16 << 20;
constexpr int trials = 9;
constexpr Seconds trial_time{0.03};
constexpr Seconds sampling_time{0.6};
constexpr long sampling_nanoseconds = 101'000;
constexpr size_t most_rows = 25;

class Stepper {
 public:
  Stepper(Executable& executable, const data::Set& set, size_t batch)
      : executable_(executable), rows_(set.rows), batch_(batch) {}

  /// Seconds for each step.
  double run_for(Seconds time) {
    const Clock::time_point start = Clock::now();
    int64_t steps = 0;
    for (int64_t burst = 1; Clock::now() - start < time; burst += burst / 8 + 1) {
      for (const int64_t last = steps + burst; steps < last; ++steps, ++counters_.step) {
        executable_.run(rows_.subspan(first_, batch_), counters_);
        first_ = first_ + batch_ < rows_.size() ? first_ + batch_ : 0;
      }
    }
    return Seconds(Clock::now() - start).count() / static_cast<double>(steps);
  }

 private:
  Executable& executable_;
  std::span<const int32_t> rows_;
  size_t batch_;
  size_t first_ = 0;
  Counters counters_{.steps = INT32_MAX};
};

/// The share of this thread's time that each kernel takes; share 0 is the rest. A timer interrupts it to look, which
/// unlike another thread takes no core from the team.
std::vector<double> sample(const Executable& executable, Stepper& stepper, size_t kernels) {
  static std::vector<double> shares;
  static const volatile int32_t* activity = nullptr;
  shares.assign(kernels + 1, 0);
  activity = executable.activity();
  std::signal(SIGPROF, [](int) { ++shares[*activity]; });

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGPROF;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) fail("cannot start the timer that samples kernels");
  const itimerspec interval{{0, sampling_nanoseconds}, {0, sampling_nanoseconds}};
  timer_settime(timer, 0, &interval, nullptr);
  stepper.run_for(sampling_time);
  timer_delete(timer);

  const double samples = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= samples;
  return shares;
}

struct Report {
  Compilation compilation;
  int64_t batch = 0;
  double seconds = 0;
  double peak = 0;  // of the threads used
  std::vector<double> shares;

  [[nodiscard]] double flops() const {
    return std::accumulate(compilation.kernels.begin(), compilation.kernels.end(), 0.0,
                           [](double sum, const KernelSummary& kernel) { return sum + kernel.flops; });
  }

  [[nodiscard]] double compile_seconds() const {
    return std::accumulate(compilation.passes.begin(), compilation.passes.end(), 0.0,
                           [](double sum, const PassTime& pass) { return sum + pass.seconds; });
  }
};

int line_of(const KernelSummary& kernel) { return kernel.origin.span.source ? kernel.origin.span.line() : 0; }

std::string as_json(const Report& report) {
  Json passes;
  for (const auto& [name, seconds] : report.compilation.passes) passes.number(name, seconds * 1e3);
  std::vector<Json> kernels;
  for (const KernelSummary& kernel : report.compilation.kernels) {
    const double microseconds = report.shares[kernels.size() + 1] * report.seconds * 1e6;
    kernels.push_back(Json()
                          .text("kernel", kernel.description)
                          .count("line", line_of(kernel))
                          .number("us", microseconds)
                          .number("flops", kernel.flops));
  }
  return Json()
      .number("step_us", report.seconds * 1e6)
      .number("compile_ms", report.compile_seconds() * 1e3)
      .count("batch", report.batch)
      .count("threads", report.compilation.threads)
      .number("gflops", report.flops() / report.seconds / 1e9)
      .number("peak_gflops", report.peak / 1e9)
      .object("passes_ms", passes)
      .list("kernels", kernels)
      .line();
}

std::string as_text(const Report& report) {
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  std::vector<size_t> order(report.shares.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t kernel) { return report.shares[kernel]; });

  std::vector<std::vector<std::string>> rows{{"", "kernel", "line", "µs", "of step", "GFLOP/s", "of peak"}};
  for (const size_t number : std::span(order).first(std::min(order.size(), most_rows))) {
    const KernelSummary kernel =
        number == 0 ? KernelSummary{"between kernels, and waiting"} : report.compilation.kernels[number - 1];
    const double seconds = report.shares[number] * report.seconds;
    const double speed = seconds > 0 ? kernel.flops / seconds : 0;
    rows.push_back({number > 0 ? std::to_string(number) : "", kernel.description,
                    line_of(kernel) > 0 ? std::to_string(line_of(kernel)) : "", figure(seconds * 1e6),
                    percent(report.shares[number]), speed > 0 ? fmt::format("{:.0f}", speed / 1e9) : "",
                    speed > 0 ? percent(speed / report.peak) : ""});
  }
  double rest = 0;
  for (size_t row = most_rows; row < order.size(); ++row) rest += report.shares[order[row]];
  if (order.size() > most_rows)
    rows.push_back({"", counted(std::ssize(order) - most_rows, "other"), "", figure(rest * report.seconds * 1e6),
                    percent(rest), "", ""});

  std::string passes;
  for (const auto& [name, seconds] : report.compilation.passes)
    passes += fmt::format("{}{} {:.1f}", passes.empty() ? "" : ", ", name, seconds * 1e3);
  const double speed = report.flops() / report.seconds;
  return table(rows, "><>") +
         fmt::format(
             "\n{} for {} on {}: {:.0f} GFLOP/s, {} of their measured peak of {:.0f}\nCompiled in {:.0f} ms: {}\n",
             bold(figure(report.seconds * 1e6) + " µs"), counted(report.batch, "example"),
             counted(report.compilation.threads, "thread"), speed / 1e9, percent(speed / report.peak),
             report.peak / 1e9, report.compile_seconds() * 1e3, passes);
}

}  // namespace

Status run_bench(const Arguments& arguments) {
  const Clock::time_point start = Clock::now();
  auto [problem, weights, counters] = open_to_inspect(arguments);
  const Model& model = problem.model;
  const Stage* stage = inspected_stage(arguments, model);
  const Clock::time_point elaborated = Clock::now();
  const Graph graph =
      inspected_graph(arguments, model, stage, train::drawn_without(model, train::random_data(model, 1, 0).main));
  const Seconds transforming = Clock::now() - elaborated;

  Report report{.batch = arguments.batch.value_or(stage ? stage->batch : train::inference_batch(graph))};
  Options options = problem.options;
  options.batch = report.batch;
  require_memory(memory_needed(graph, options));
  int64_t elements = 1;
  for (const Field& field : model.fields) elements += element_count(model.graph[field.value].type.shape);
  const int64_t batches = std::clamp<int64_t>(most_data_elements / elements / report.batch, 1, most_batches);
  problem.data =
      std::make_shared<data::Dataset>(train::random_data(model, static_cast<int32_t>(batches * report.batch), 0));
  const data::Set& set = problem.data->main;
  options.data = set.layouts();
  report.compilation = compile_afresh(graph, options);
  auto& passes = report.compilation.passes;
  passes.insert(passes.begin(),
                {{"front end", Seconds(elaborated - start).count()}, {"graph passes", transforming.count()}});

  train::complete(weights, problem, 0);
  if (stage) weights.merge(train::initial_values(problem, stage->optimizer_state, weights, counters));
  train::Program program(graph, set, report.batch, options);
  program.load(weights);
  Stepper stepper(program.executable, set, report.batch);
  std::vector<double> times(trials);
  std::ranges::generate(times, [&] { return stepper.run_for(trial_time); });
  std::ranges::sort(times);
  report.seconds = times[trials / 2];
  report.shares = sample(program.executable, stepper, report.compilation.kernels.size());
  report.peak = peak_flops(options) * report.compilation.threads;
  print(arguments.json ? as_json(report) : as_text(report));
  return Status::Success;
}

}  // namespace nnc::cli
