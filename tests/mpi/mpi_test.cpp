// Jobs of two and three ranks, all on this machine.
#include <sys/stat.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

#include <fmt/format.h>

#include "runtime/machine.h"
#include "tests/support/program/harness.h"
#include "tools/data/array/safetensors.h"
#include "tools/mpi/binding.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;

/// Batch statistics, dropout, clipping and a weight that is used twice, with an embedding and a scan.
const std::string mixed_model = R"(
const width = 12
input x: float[5] = normal(0, 1)
input tokens: class(7)[4] = int(uniform(0, 7))
layer first = Linear(5, width)
layer norm = BatchNorm(width)
layer words = Embedding(7, 3)
layer memory = GRU(3, width)
layer middle = Linear(width, width)
layer head = Linear(width, 1)
let h = dropout(relu(norm(first(x))), 0.3) + memory(words(tokens))[-1]
output guess = head(tanh(middle(tanh(middle(h)))))[0]
train {
  loss = square(guess - sum(x))
  optimizer = sgd(0.05, momentum = 0.9)
  clip_norm = 0.5
  batch = 23
  steps = 12
}
)";

class Mpi : public Cli {
 protected:
  /// Nothing leaves the loopback interface.
  static void use_ranks(int count, const std::string& more = "") {
    launcher =
        fmt::format(NNC_MPIRUN
                    " --allow-run-as-root --oversubscribe --timeout 120 --mca oob_tcp_if_include lo --mca pml ob1 "
                    "--mca btl self,vader,tcp --mca btl_tcp_if_include lo -n {} {}",
                    count, more);
  }

  /// MPI takes each of these hosts for a machine of its own. In place of ssh, a script runs their daemons here.
  static void use_machines(int count, const std::string& more = "") {
    write("here", "#!/bin/sh\nshift\nexec sh -c \"$*\"\n");
    fs::permissions("here", fs::perms::owner_all);
    std::string hosts = "127.0.0.2";
    for (int host = 1; host < count; ++host) hosts += fmt::format(",127.0.0.{}", host + 2);
    // Daemons that share a disk must not share the file that describes the machine.
    use_ranks(count, fmt::format("--mca plm_rsh_agent {} --mca rtc_hwloc_vmhole none --host {} {}",
                                 fs::absolute("here").string(), hosts, more));
  }

  /// Each rank starts in the folder named after its number.
  static void use_own_folders(int count) {
    write("enter", "#!/bin/sh\ncd $OMPI_COMM_WORLD_RANK && exec \"$@\"\n");
    fs::permissions("enter", fs::perms::owner_all);
    for (int rank = 0; rank < count; ++rank) {
      fs::create_directory(std::to_string(rank));
      for (const char* file : {"line.nn", "line.csv"}) fs::copy(file, std::to_string(rank));
    }
    use_ranks(count, "./enter");
  }

  static void expect_near(const fs::path& expected, const fs::path& actual, double tolerance) {
    const auto wanted = data::read_safetensors(expected).tensors;
    ASSERT_FALSE(wanted.empty());
    for (const auto& [name, saved] : wanted) {
      const std::vector<double> values = tensor(actual, name);
      double worst = 0;
      for (size_t i = 0; i < values.size(); ++i) worst = std::max(worst, std::abs(values[i] - saved.tensor.values[i]));
      EXPECT_LE(worst, tolerance) << name << " with " << launcher;
    }
  }

  static void expect_same_lines(const std::vector<Record>& expected, const std::vector<Record>& actual,
                                double tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t line = 0; line < expected.size(); ++line) {
      EXPECT_EQ(actual[line].texts, expected[line].texts);
      for (const auto& [key, value] : expected[line].numbers) {
        if (key.ends_with("seconds")) continue;
        EXPECT_NEAR(actual[line][key], value, tolerance) << key << " with " << launcher;
      }
    }
  }

  /// On two ranks and on three.
  static void expect_as_one_process(const std::string& words, double tolerance) {
    launcher.clear();
    const std::vector<Record> alone = records(words + " -o alone");
    for (const int ranks : {2, 3}) {
      use_ranks(ranks);
      expect_same_lines(alone, records(words + " -o shared"), tolerance);
      expect_near("alone", "shared", tolerance);
    }
  }

  static std::vector<pid_t> children(pid_t parent) {
    std::ifstream list(fmt::format("/proc/{0}/task/{0}/children", parent));
    return {std::istream_iterator<pid_t>(list), {}};
  }

  /// A process that has been killed takes a moment to go.
  static void expect_all_end(const std::vector<pid_t>& processes) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 1min;
    for (const pid_t process : processes) {
      const auto runs = [&] {
        std::error_code ignored;
        return fs::exists(fmt::format("/proc/{}/exe", process), ignored);
      };
      while (runs() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(10ms);
      EXPECT_FALSE(runs());
      if (runs()) kill(process, SIGKILL);
    }
  }

  static int threads_of_first() {
    const std::string notes = finish(start("train line.nn --data line.csv")).err;
    const std::string before = "this one has ";
    EXPECT_PRED2(contains, notes, before);
    return std::stoi(notes.substr(notes.find(before) + before.size()));
  }

  static size_t count(const std::string& text, const std::string& part) {
    const size_t found = text.find(part);
    return found == std::string::npos ? 0 : 1 + count(text.substr(found + 1), part);
  }
};

// 53 rows, less a fifth, leave last batches of two or three examples: some rank's share is empty.
TEST_F(Mpi, StagesWithValidationAndUnevenSharesMatchOneProcess) {
  expect_as_one_process("train net.nn --data kinds.csv --valid 0.2 --precision f64", 1e-7);
  expect_as_one_process("train line.nn --data line.csv", 1e-5);
}

TEST_F(Mpi, DrawsBatchStatisticsAndClippingMatchOneProcess) {
  write("mixed.nn", mixed_model);
  expect_as_one_process("train mixed.nn --precision f64", 1e-12);
  expect_as_one_process("train mixed.nn", 1e-5);
}

TEST_F(Mpi, LbfgsMatchesOneProcess) {
  write("fit.nn",
        line_model.substr(0, line_model.find("optimizer")) + "optimizer = lbfgs()\n batch = 2\n steps = 3\n}");
  expect_as_one_process("train fit.nn --data line.csv --precision f64", 1e-9);
}

TEST_F(Mpi, LbfgsWithBatchStatisticsMatchesOneProcess) {
  write("fit.nn", net_model.substr(0, net_model.find("optimizer")) + "optimizer = lbfgs()\n batch = 16\n steps = 4\n}");
  expect_as_one_process("train fit.nn --data kinds.csv --valid kinds.csv --precision f64", 1e-7);
}

TEST_F(Mpi, AllRanksRunOutOfPatienceTogether) {
  write("impatient.nn", line_model.substr(0, line_model.find("epochs")) + "epochs = 99\n patience = 2\n}");
  write("flat.csv", "x,y\n1,0\n2,0\n");
  const std::string words = "train impatient.nn --data line.csv --valid flat.csv --precision f64";
  ASSERT_EQ(records(words).size(), 3);
  expect_as_one_process(words, 1e-9);
}

TEST_F(Mpi, LongMessagesBetweenMachinesMatchOneProcess) {
  write("mixed.nn", mixed_model);
  const std::string words = "train mixed.nn --set width=300 --steps 5 --precision f64 -o ";
  run(words + "alone");
  for (const int machines : {2, 3}) {
    use_machines(machines);
    const Outcome outcome = finish(start(words + "shared"));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_PRED2(contains, outcome.err, fmt::format("{0} ranks on {0} machines", machines));
    expect_near("alone", "shared", 1e-12);
  }
}

TEST_F(Mpi, ThreadsChangeNoBit) {
  write("mixed.nn", mixed_model);
  use_machines(3);
  for (const char* threads : {"1", "2"})
    run(fmt::format("train mixed.nn --set width=300 --batch 200 --steps 3 --threads {0} -o {0}", threads));
  EXPECT_EQ(read("1"), read("2"));
}

TEST_F(Mpi, RanksShareTheirMachinesCores) {
  for (const char* binding : {"", "--bind-to none"}) {
    use_ranks(2, binding);
    EXPECT_EQ(threads_of_first(), std::max(1, runtime::available_cores() / 2)) << binding;
  }
}

TEST_F(Mpi, ARankTakesAllOfItsMachineUnlessItsCoresWereChosen) {
  write("wrapper", "#!/bin/sh\n\"$@\"\nexit $?\n");
  fs::permissions("wrapper", fs::perms::owner_all);
  for (const char* words : {"", "--map-by node", "./wrapper"}) {
    use_machines(2, words);
    EXPECT_EQ(threads_of_first(), runtime::available_cores()) << words;
  }
  for (const char* words : {"--bind-to hwthread", "--use-hwthread-cpus --map-by node:PE=1"}) {
    use_machines(2, words);
    EXPECT_EQ(threads_of_first(), 1) << words;
  }
}

TEST_F(Mpi, OnlyRankZeroPrintsAndSaves) {
  use_own_folders(3);
  const Outcome outcome = finish(start("train line.nn --data line.csv --plot loss.svg", [] {
    setenv("TERM", "xterm", 1);
    unsetenv("NO_COLOR");
  }));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(count(outcome.out, "Saved"), 1);
  EXPECT_EQ(count(outcome.out, "\033"), 0) << "colours in a file";
  EXPECT_EQ(count(outcome.err, "stage train"), 1);
  EXPECT_TRUE(fs::exists("0/line.safetensors") && fs::exists("0/loss.svg"));
  for (const char* folder : {"1", "2"}) EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);

  // The others need not see the checkpoint either.
  run("train line.nn --resume --epochs 5");
  launcher.clear();
  run("train line.nn --data line.csv --epochs 5");
  expect_near("line.safetensors", "0/line.safetensors", 1e-6);
}

TEST_F(Mpi, AFaultOfAllRanksIsReportedOnce) {
  use_ranks(3);
  for (const auto& [words, status] : {std::pair{"train line.nn --data nowhere.csv", 1},
                                      {"train line.nn --data line.csv --set lr=9 --epochs 99", 1},
                                      {"train line.nn --unknown", 2}}) {
    const Outcome outcome = finish(start(words));
    EXPECT_EQ(outcome.status, status) << words;
    EXPECT_EQ(count(outcome.err, "error:"), 1) << outcome.err;
  }
}

TEST_F(Mpi, APipeIsRefusedRatherThanWaitedFor) {
  ASSERT_EQ(mkfifo("pipe", S_IRWXU), 0);
  use_ranks(2);
  expect_failure("train line.nn --data pipe", "pipe is a pipe");
  expect_failure("sweep line.nn --data line.csv --valid x=pipe --set lr=1,2", "pipe is a pipe");
}

TEST_F(Mpi, RanksThatDifferAreRefused) {
  use_own_folders(2);
  write("1/line.csv", "x,y\n1,3\n2,5\n3,7\n4,9\n5,12\n");
  expect_failure("train line.nn --data line.csv", "ranks 0 and 1 have different data");
  fs::remove("1/line.csv");
  expect_failure("train line.nn --data line.csv", "rank 1: ");
  EXPECT_FALSE(fs::exists("0/line.safetensors"));
}

TEST_F(Mpi, RanksWithOtherCommandsOrFlagsAreRefused) {
  use_ranks(1, NNC_PROGRAM " train line.nn --data line.csv : -n 1");
  expect_failure("sweep line.nn --data line.csv --set lr=1,2", "ranks 0 and 1 have different commands");
  expect_failure("train --help", "ranks 0 and 1 have different commands");
  expect_failure("train line.nn --data line.csv --seed 1", "ranks 0 and 1 have different flags");
}

TEST_F(Mpi, RanksThatDifferOnlyInValidationAreRefused) {
  use_own_folders(2);
  for (const int rank : {0, 1}) {
    std::string model = line_model;
    model.insert(model.find("w * x + b"), fmt::format("(if training then 0 else {}) + ", rank));
    write(fmt::format("{}/line.nn", rank), model);
  }
  expect_failure("train line.nn --data line.csv --valid line.csv", "ranks 0 and 1 have different models");
}

TEST_F(Mpi, WeightsThatDriftApartAreNotSaved) {
  write("other.c", "float fmodf(float x, float y) { return x < 100 ? y / 2 : y / 3; }\n");
  write("usual.c", "float fmodf(float x, float y) { return y / 2; }\n");
  ASSERT_EQ(std::system("cc -shared -fPIC usual.c -o 0.so && cc -shared -fPIC other.c -o 1.so"), 0);
  write("libm",
        "#!/bin/sh\nASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=./$OMPI_COMM_WORLD_RANK.so exec "
        "\"$@\"\n");
  fs::permissions("libm", fs::perms::owner_all);
  write("m.nn", "param w = 0.0\ntrain { loss = w; optimizer = sgd(float(step) % 0.3); steps = 500 }\n");
  use_ranks(2, "./libm");
  expect_failure("train m.nn -o w --checkpoint-every 0", "ranks 0 and 1 have different weights after step");
  EXPECT_GT(tensor("w", "w").at(0), -0.15 * 100);
}

TEST(Binding, IsSeenInTheOptionsAndVariablesOfOpenMpi5) {
  using Words = std::vector<std::string>;
  for (const Words& words : {Words{"mpirun", "--bind-to", "core", "nnc"},
                             {"mpirun", "--map-by", "node:PE=4", "nnc"},
                             {"mpirun", "--map-by=pe-list=0,1", "nnc"},
                             {"mpirun", "--prtemca", "hwloc_default_cpu_list", "0-3", "nnc"}})
    EXPECT_TRUE(mpi::chooses_cores(words)) << words[1];
  const Words plain{"mpirun", "--map-by", "node", "nnc", "train", "rankfile", "--set", "shape=3"};
  EXPECT_FALSE(mpi::chooses_cores(plain));

  for (const auto& [name, value, is_choice] : {std::tuple{"PRTE_MCA_hwloc_default_binding_policy", "core", true},
                                               {"PRTE_MCA_rmaps_default_mapping_policy", "rankfile:file=r", true},
                                               {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", false}}) {
    setenv(name, value, 1);
    EXPECT_EQ(mpi::chooses_cores(plain), is_choice) << name << "=" << value;
    unsetenv(name);
  }
}

TEST_F(Mpi, ACheckpointOfManyMegabytesReachesEveryRank) {
  write("mixed.nn", mixed_model);
  const std::string words = "train mixed.nn --set width=300 --precision f64 -o ";
  run(words + "unbroken --steps 5");
  run(words + "resumed --steps 2");
  ASSERT_GT(fs::file_size("resumed.resume"), 4 << 20);
  use_ranks(2);
  run(words + "resumed --steps 5 --resume");
  expect_near("unbroken", "resumed", 1e-12);
}

TEST_F(Mpi, NoRankOutlivesMpirun) {
  use_ranks(2);
  const pid_t job = start("train line.nn --data line.csv --steps 2000000000 --checkpoint-every 0.2 --quiet");
  await_write(job, "line.safetensors");
  const std::vector<pid_t> ranks = children(job);
  EXPECT_EQ(ranks.size(), 2);
  kill(job, SIGKILL);
  finish(job);
  expect_all_end(ranks);
}

TEST_F(Mpi, AKilledRankEndsTheJobAndAnyNumberResumeIt) {
  write("mixed.nn", mixed_model);
  const std::string words = "train mixed.nn --precision f64 --checkpoint-every 0 --quiet -o ";
  use_ranks(2);
  const pid_t job = start(words + "killed --steps 2000000000");
  await_write(job, "killed");
  const std::vector<pid_t> ranks = children(job);
  ASSERT_EQ(ranks.size(), 2);
  kill(ranks.back(), SIGKILL);
  EXPECT_EQ(finish(job).status, 128 + SIGKILL);
  expect_all_end(ranks);

  const std::string metadata = data::read_safetensors("killed.resume").metadata.at("nnc.checkpoint");
  const std::string length = fmt::format(" --steps {}", std::stoi(metadata.substr(metadata.find("\"step\":") + 7)) + 5);
  use_ranks(2);
  run(words + "unbroken" + length);
  for (const int count : {1, 2, 3}) {
    const std::string name = std::to_string(count);
    fs::copy("killed.resume", name + ".resume");
    use_ranks(count);
    run(words + name + length + " --resume");
    expect_near("unbroken", name, count == 2 ? 0 : 1e-12);
  }
}

TEST_F(Mpi, InterruptingAnyRankSavesTheRun) {
  use_ranks(2);
  const pid_t job = start("train line.nn --data line.csv --steps 2000000000 --checkpoint-every 0.2 --json");
  await_write(job, "line.safetensors");
  kill(children(job).back(), SIGTERM);
  const Outcome outcome = finish(job);
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(count(outcome.err, "interrupted after step"), 1) << outcome.err;
}

TEST_F(Mpi, SweepSpreadsItsRunsAndRanksThemAlike) {
  const std::string words = "sweep line.nn --data line.csv --epochs 99 --set lr=0.001,0.003,0.01,0.03,9 --plot ";
  const std::vector<Record> alone = records(words + "alone.svg");
  for (const int ranks : {2, 3}) {
    use_ranks(ranks);
    expect_same_lines(alone, records(words + "shared.svg"), 0);
    EXPECT_EQ(read("shared.svg"), read("alone.svg"));
  }
  EXPECT_EQ(count(finish(start(words + "shared.svg")).err, " on this rank"), 2);
  EXPECT_EQ(records("sweep line.nn --data line.csv --set lr=0.01").size(), 1);
}

TEST_F(Mpi, APlainRunLoadsNoMpi) {
  const auto loads_mpi = [](pid_t process) { return contains(read(fmt::format("/proc/{}/maps", process)), "libmpi"); };
  const std::string words = "train line.nn --data line.csv --steps 2000000000 --checkpoint-every 0 --quiet";
  for (const bool is_job : {false, true}) {
    if (is_job) use_ranks(2);
    const pid_t child = start(words + " --restart");
    await_write(child, "line.safetensors");
    const pid_t program = is_job ? children(child).front() : child;
    EXPECT_EQ(loads_mpi(program), is_job);
    kill(program, SIGTERM);
    finish(child);
  }
}

}  // namespace
}  // namespace nnc::testing
