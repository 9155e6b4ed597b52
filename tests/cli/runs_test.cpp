// One run never costs the work of another, or its own earlier work.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <fstream>

#include <fmt/format.h>

#include "tests/support/program/harness.h"
#include "tools/data/array/safetensors.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;

const std::string brief = "train line.nn --data line.csv --quiet -o ";
const std::string endless = "train line.nn --data line.csv --steps 2000000000 --checkpoint-every 0 --quiet -o ";

/// The second stage multiplies `w` by -2 at each step, so it saves often before it diverges.
const std::string diverging_model = R"(
param w: float = 1
train calm { loss = square(w - 3); optimizer = sgd(0.1); steps = 5 }
train wild { loss = square(w); optimizer = sgd(1.5); steps = 200 }
)";

/// As on a file system that has no locks.
void deny_flock() {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOLCK),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    std::_Exit(126);
}

class Runs : public Cli {
 protected:
  static void leave_unfinished(const std::string& output) {
    const pid_t child = start(endless + output);
    await_write(child, output);
    kill(child, SIGINT);
    ASSERT_EQ(finish(child).status, 130);
  }

  /// Takes out of a checkpoint what 0.2.0 did not write.
  static void make_old(const fs::path& checkpoint) {
    data::Safetensors file = data::read_safetensors(checkpoint);
    std::string& metadata = file.metadata.at("nnc.checkpoint");
    for (const char* key : {"\"finished\"", "\"at_output\"", "\"stage_result\""})
      metadata.insert(metadata.find(key) + 1, "no ");
    write(checkpoint, data::encode_safetensors(file));
  }

  static struct stat status_of(const fs::path& path) {
    struct stat status{};
    EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
    return status;
  }

  static mode_t mode_of(const fs::path& path) { return status_of(path).st_mode & ACCESSPERMS; }
};

TEST_F(Runs, AnUnfinishedRunIsReplacedOnlyOnRequest) {
  run(brief + "fresh");
  for (const bool is_old : {false, true}) {
    leave_unfinished("w");
    if (is_old) make_old("w.resume");
    const std::string before = read("w") + read("w.resume");
    expect_failure(brief + "w", "--restart");
    expect_failure(brief + "w --weights w", "--resume");
    EXPECT_EQ(read("w") + read("w.resume"), before);

    run(brief + "w --restart");
    if (is_old) make_old("w.resume");
    run(brief + "w");
    EXPECT_EQ(read("w"), read("fresh"));
  }
  write("w.resume", "a summary of my career");
  expect_failure(brief + "w", "--restart");
}

TEST_F(Runs, FailedAttemptsKeepTheFileFromBeforeThem) {
  write("m.nn", diverging_model);
  write("w", "last week's weights");
  for (int attempt = 0; attempt < 3; ++attempt) expect_failure("train m.nn -o w --restart", "diverged");
  const std::string last = read("w");
  run(brief + "w --restart");
  EXPECT_EQ(read("w.prev"), "last week's weights");
  EXPECT_EQ(read("w.abandoned"), last);
}

TEST_F(Runs, ResumingNeverReplacesOtherWeights) {
  run(brief + "better --epochs 50");
  for (const std::string& other : {read("better"), std::string("no weights at all")}) {
    run(brief + "w");
    write("w", other);
    fs::remove("w.prev");
    expect_failure(brief + "w --resume --epochs 3", "would be lost");
    EXPECT_EQ(read("w"), other);
  }
  fs::remove("w");
  run(brief + "w --resume --epochs 50");
  EXPECT_EQ(read("w"), read("better"));
}

TEST_F(Runs, ARunThatDiedBetweenItsTwoFilesResumes) {
  write("w", "last week's weights");
  run(brief + "w");
  const std::string earlier = read("w");
  write("w", "last week's weights");
  run(brief + "w --resume");
  run(brief + "w --resume --epochs 3");
  write("w", earlier);
  run(brief + "w --resume --epochs 4");
  EXPECT_EQ(read("w.prev"), "last week's weights");
}

TEST_F(Runs, DivergenceLeavesTheResultOfTheStagesBefore) {
  write("m.nn", diverging_model);
  run("train m.nn --stage calm -o calm");
  expect_failure("train m.nn -o w", "the last stage that finished");
  EXPECT_EQ(read("w"), read("calm"));
  EXPECT_FALSE(fs::exists("w.abandoned"));

  for (const char* flag : {"--restart", "--resume"}) {
    expect_failure(fmt::format("train m.nn -o w --checkpoint-every 0 {}", flag), "diverged");
    EXPECT_EQ(read("w"), read("calm"));
    EXPECT_GT(std::abs(tensor("w.abandoned", "w").at(0)), 100);
    EXPECT_FALSE(fs::exists("w.stage"));
  }
}

TEST_F(Runs, AFinishedRunThatDivergesWhenLengthenedKeepsItsResult) {
  write("m.nn", diverging_model);
  run("train m.nn -o w --steps 3 --checkpoint-every 0");
  EXPECT_FALSE(fs::exists("w.stage"));
  const std::string result = read("w");
  expect_failure("train m.nn -o w --resume --steps 200 --checkpoint-every 0", "w.abandoned");
  EXPECT_EQ(read("w"), result);
}

TEST_F(Runs, ALogThatCannotBeWrittenCostsNoTraining) {
  const std::string words = "train net.nn --data kinds.csv -o ";
  run(words + "logged");
  for (const char* flag : {"", "--json"}) {
    const Outcome outcome =
        finish(start(words + "w " + flag, [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); }));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_PRED2(contains, outcome.err, "standard output");
    EXPECT_EQ(read("w"), read("logged"));
    fs::remove("w");
  }
  EXPECT_EQ(finish(start(words + "w", [] { close_range(STDIN_FILENO, STDERR_FILENO, 0); })).status, 0);
  EXPECT_EQ(read("w"), read("logged"));
}

TEST_F(Runs, ALinkNamesTheSameRun) {
  fs::create_directory("runs");
  fs::create_symlink("../w", "runs/latest");
  fs::create_symlink("runs/latest", "best");
  const pid_t first = start(endless + "best");
  await_write(first, "best");
  for (const char* name : {"w", "runs/latest", "runs/../w"}) expect_failure(brief + name, "another run");
  kill(first, SIGINT);
  finish(first);
  EXPECT_TRUE(fs::is_symlink("best"));
  expect_failure(brief + "w", "--restart");
}

TEST_F(Runs, TheLockHoldsWithoutFlock) {
  const std::function<void()> allow_flock = [] {};
  for (const auto& [holder, other] : std::array<std::pair<std::function<void()>, std::function<void()>>, 3>{
           {{deny_flock, deny_flock}, {deny_flock, allow_flock}, {allow_flock, deny_flock}}}) {
    const pid_t first = start(endless + "w", holder);
    await_write(first, "w");
    EXPECT_PRED2(contains, finish(start(brief + "w --restart", other)).err, "another run is writing");
    kill(first, SIGKILL);
    finish(first);
    EXPECT_EQ(finish(start(brief + "w --restart", other)).status, 0);
    EXPECT_FALSE(fs::exists("w.lock"));
  }
}

TEST_F(Runs, ALockThatCannotBeJudgedIsLeftAlone) {
  for (const auto& [text, message] :
       {std::pair{"nnc 0 elsewhere @ 77 @\n", "process 77 on elsewhere"}, {"version = 3\n", "not nnc's lock"}}) {
    write("w.lock", text);
    expect_failure(brief + "w", message);
    EXPECT_EQ(read("w.lock"), text);
  }
}

TEST_F(Runs, NoCopyIsMoreOpenThanTheWeights) {
  const auto succeed = [](const std::string& words) { EXPECT_EQ(finish(start(words, [] { umask(022); })).status, 0); };
  succeed(brief + "w");
  succeed(brief + "w");
  EXPECT_EQ(mode_of("w.resume"), 0644);
  chmod("w", 0600);
  succeed(brief + "w --resume --epochs 3");
  succeed("compile line.nn --weights w -o line.so");
  for (const char* file : {"w", "w.resume", "w.prev", "line.so", "line.h"}) EXPECT_EQ(mode_of(file), 0600) << file;
}

TEST_F(Runs, AReplacedFileKeepsItsGroup) {
  std::array<gid_t, 64> groups{};
  const auto end = groups.begin() + std::max(0, getgroups(groups.size(), groups.data()));
  const auto other = std::find_if(groups.begin(), end, [](gid_t group) { return group != getegid(); });
  const gid_t group = other != end ? *other : getegid() + 1;
  write("w", "");
  if (chown("w", geteuid(), group) != 0) GTEST_SKIP() << "this user has only one group";
  chmod("w", 0640);
  EXPECT_EQ(finish(start(brief + "w", [] { umask(022); })).status, 0);
  for (const char* file : {"w", "w.resume"}) {
    EXPECT_EQ(status_of(file).st_gid, group) << file;
    EXPECT_EQ(mode_of(file), 0640) << file;
  }
}

TEST_F(Runs, NamesNeedNotBeUtf8) {
  fs::rename("line.nn", "\xe9t\xef\xbf\xbf<\xc3\xa9.nn");
  fs::rename("line.csv", "\xe9.csv");
  const std::string words = "train \xe9t\xef\xbf\xbf<\xc3\xa9.nn -o w ";
  run(words + "--data \xe9.csv --valid \xe9.csv --plot loss.svg");
  EXPECT_PRED2(contains, read("loss.svg"), ">\ufffdt\ufffd&lt;\u00e9.nn<");
  EXPECT_EQ(records(words + "--resume --epochs 3").size(), 1);
}

TEST_F(Runs, ACacheHomeThatIsNotAbsoluteIsIgnored) {
  for (const std::string& caches : {std::string(), std::string("relative"), fs::absolute("caches").string()}) {
    const Outcome outcome = finish(start(brief + "w", [&] {
      unsetenv("NNC_CACHE_DIR");
      setenv("HOME", fs::absolute("home").c_str(), 1);
      setenv("XDG_CACHE_HOME", caches.c_str(), 1);
    }));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(fs::exists("home/.cache/nnc"), !caches.starts_with('/')) << caches;
    fs::remove_all("home");
  }
  EXPECT_TRUE(fs::exists("caches/nnc"));
  EXPECT_FALSE(fs::exists("relative"));
}

TEST_F(Runs, OneOfSeveralTasksOfAnotherLauncherIsRefused) {
  for (const auto& [settings, status] : {std::pair{"SLURM_STEP_NUM_TASKS=3", 1},
                                         {"PMI_SIZE=2", 1},
                                         {"SLURM_STEP_NUM_TASKS=1", 0},
                                         {"SLURM_NTASKS=3", 0},  // a batch script
                                         {"SLURM_STEP_NUM_TASKS=3 OMPI_COMM_WORLD_SIZE=1", 0}}) {
    launcher = fmt::format("/usr/bin/env {}", settings);
    for (const std::string& words : {brief + "w", std::string("sweep line.nn --data line.csv --set lr=0.01,0.02")})
      EXPECT_EQ(finish(start(words)).status, status) << settings;
  }
}

/// A data file that is large enough to be mapped.
class MappedData : public Runs {
 protected:
  static constexpr size_t rows = 4200, width = 1024;

  void SetUp() override {
    Runs::SetUp();
    write("m.nn", "input x: float[1024]\nparam k = 0.0\ntrain { loss = mse(k, mean(x)); optimizer = sgd(0.1) }\n");
    write("x.npy", npy(rows, 1));
  }

  static std::string npy(size_t count, float value) {
    const std::string header =
        fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {})}}", count, width);
    const std::vector<float> values(count * width, value);
    return std::string("\x93NUMPY\1\0\x76\0", 10) + fmt::format("{:<117}\n", header) +
           std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  }

  /// Rewrites the file in the middle of a run, and interrupts the run if it goes on.
  static Outcome rewrite_during_run(const std::function<void()>& rewrite, const std::function<void()>& prepare = {}) {
    const pid_t child = start("train m.nn --data x.npy --steps 2000000000 --checkpoint-every 0 -q -o w", prepare);
    await_write(child, "w");
    rewrite();
    for (int saves = 0; saves < 5; ++saves) await_write(child, "w");
    kill(child, SIGINT);
    return finish(child);
  }

  static void leave_no_room_for_a_copy() {
    const rlimit room{1 << 20, 1 << 20};
    setrlimit(RLIMIT_FSIZE, &room);
  }

  static void expect_old_data(const Outcome& outcome, int status) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_LE(tensor("w", "k").at(0), 1.001);
  }
};

TEST_F(MappedData, ARunKeepsItsDataWhenTheFileShrinks) {
  expect_old_data(rewrite_during_run([] { write("x.npy", npy(10, 50)); }), 130);
}

TEST_F(MappedData, ARunKeepsItsDataWhenTheFileWasAlreadyOpenForWriting) {
  std::fstream file("x.npy", std::ios::in | std::ios::out | std::ios::binary);
  expect_old_data(rewrite_during_run([&] { file << npy(rows, 50) << std::flush; }), 130);
}

TEST_F(MappedData, ARunWithNoRoomForACopySavesAndStops) {
  const Outcome outcome = rewrite_during_run([] { write("x.npy", npy(rows, 50)); }, leave_no_room_for_a_copy);
  expect_old_data(outcome, 1);
  EXPECT_PRED2(contains, outcome.err, "x.npy is being rewritten");
}

TEST_F(MappedData, ARunThatCannotGuardItsDataSavesNothingOfTheNew) {
  std::fstream file("x.npy", std::ios::in | std::ios::out | std::ios::binary);
  expect_old_data(rewrite_during_run([&] { file << npy(rows, 50) << std::flush; }, leave_no_room_for_a_copy), 1);
  write("x.npy", npy(rows, 1));
  fs::remove("w.resume");
  expect_old_data(rewrite_during_run([] { fs::resize_file("x.npy", 0); }, leave_no_room_for_a_copy), 1);
}

}  // namespace
}  // namespace nnc::testing
