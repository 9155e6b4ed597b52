// Nothing is lost, however training ends.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <random>

#include "tests/support/program/harness.h"
#include "tools/data/array/safetensors.h"

namespace nnc::testing {
namespace {

namespace fs = std::filesystem;

const std::string endless = "train line.nn --data line.csv --steps 2000000000 --checkpoint-every 0 --quiet -o w";

TEST_F(Cli, FiftyKillsChangeNoBit) {
  const std::string command = "train net.nn --data kinds.csv --valid 0.25 --quiet";
  run(command + " -o unbroken --plot unbroken.svg");
  std::minstd_rand random(1);
  int kills = 0;
  for (bool ended = false; kills < 50 || !ended;) {
    const pid_t child = start(command + " -o w --plot w.svg --resume --checkpoint-every 0 --threads " +
                              std::to_string(1 + random() % 2));
    if (kills < 50) {
      // Saving is now most of what it does, so most of these moments lie within a save.
      for (auto saves = 1 + random() % 3; saves > 0; --saves) await_write(child, "w.resume");
      usleep(random() % 2000);
      kill(child, SIGKILL);
    }
    const Outcome outcome = finish(child);
    ended = outcome.status == 0;
    if (ended) {
      ASSERT_EQ(read("w"), read("unbroken"));
      ASSERT_EQ(read("w.svg"), read("unbroken.svg"));
      fs::remove("w");
      fs::remove("w.resume");
    } else {
      ASSERT_EQ(outcome.status, -SIGKILL) << outcome.err;
      if (fs::exists("w")) {
        ASSERT_EQ(tensor("w", "head.bias").size(), 3);
      }
      ++kills;
    }
  }
}

TEST_F(Cli, AnInterruptionSavesAndHasStatus130) {
  for (const int signal : {SIGINT, SIGTERM}) {
    fs::remove("w");
    const pid_t child = start(endless + " --restart");
    await_write(child, "w");
    kill(child, signal);
    EXPECT_EQ(finish(child).status, 130);
    EXPECT_NE(tensor("w", "w").at(0), 0);
    EXPECT_FALSE(fs::exists("w.lock"));
  }
}

TEST_F(Cli, ResumingLengthensARunAndRemembersItsFlags) {
  write("adam.nn", line_model.substr(0, line_model.find("train")) + "train {\n loss = mse(guess, y)\n}\n");
  write("lbfgs.nn", line_model.substr(0, line_model.find("train")) +
                        "train {\n loss = (guess - y) ** 4\n optimizer = lbfgs()\n}\n");
  for (const std::string command : {"train adam.nn", "train lbfgs.nn"}) {
    const std::string flags = " --data line.csv --seed 5 --batch 2";
    const double loss = records(command + flags + " --steps 9 -o whole").at(1)["loss"];
    run(command + flags + " --steps 4 -o w");
    const std::vector<Record> resumed = records(command + " --steps 9 -o w --resume");
    EXPECT_EQ(read("w"), read("whole"));
    if (command == "train adam.nn") {
      EXPECT_EQ(resumed.at(0)["loss"], loss);  // of the epoch that was cut in two
    }
    EXPECT_TRUE(records(command + " -o w --resume").empty());
    EXPECT_EQ(read("w"), read("whole"));
  }
}

TEST_F(Cli, ResumingRefusesAnyOtherRun) {
  run("train line.nn --data line.csv -o w");
  const std::string before = read("w");
  write("other.csv", "x,y\n1,3\n2,5\n3,7\n4,9\n5,12\n");
  expect_failure("train line.nn --data other.csv -o w --resume", "other data");
  expect_failure("train line.nn --data line.csv -o w --resume --set lr=0.02", "another model");
  expect_failure("train line.nn --data line.csv -o w --resume --seed 1", "--seed 0");
  expect_failure("train line.nn --data line.csv -o w --resume --steps 1", "already taken 4 steps");
  write("line.nn", "# Only a comment is new.\n" + line_model);
  run("train line.nn --data line.csv -o w --resume");
  fs::resize_file("w.resume", fs::file_size("w.resume") - 1);
  expect_failure("train line.nn --data line.csv -o w --resume", "w.resume");
  fs::remove("w.resume");
  expect_failure("train line.nn --data line.csv -o w --resume", "--weights");
  EXPECT_EQ(read("w"), before);
}

TEST_F(Cli, TheReplacedFileStaysThroughCheckpointsAndResuming) {
  write("w", "last week's weights");
  run("train line.nn --data line.csv -o w --checkpoint-every 0");
  run("train line.nn --data line.csv -o w --resume --epochs 3");
  EXPECT_EQ(read("w.prev"), "last week's weights");

  const std::string first = read("w");
  run("train line.nn --data line.csv -o w --weights w");
  expect_failure("train line.nn --data line.csv -o w --weights w.prev", "w.prev");
  EXPECT_EQ(read("w.prev"), first);
}

TEST_F(Cli, NoOutputReplacesAnInput) {
  run("train line.nn --data line.csv -o w");
  const std::string table = read("line.csv");
  const std::string weights = read("w");
  fs::create_symlink("line.csv", "link.svg");
  write("library.nn", "const unused = 1\n");
  write("importer.nn", "import \"library.nn\"\n" + line_model);
  expect_failure("train line.nn --data line.csv -o ./line.csv", "line.csv");
  expect_failure("train line.nn --data line.csv -o line.nn", "line.nn");
  expect_failure("train importer.nn --data line.csv -o library.nn", "library.nn");
  expect_failure("train line.nn --data line.csv --plot link.svg", "link.svg");
  expect_failure("train line.nn --data line.csv -o both.svg --plot both.svg", "same file", 2);
  expect_failure("predict line.nn --weights w --data line.csv -o line.csv", "line.csv");
  expect_failure("grad line.nn --weights w --data line.csv -o w", "w");
  EXPECT_EQ(read("line.csv"), table);
  EXPECT_EQ(read("line.nn"), line_model);
  EXPECT_EQ(read("w"), weights);
}

TEST_F(Cli, AnUnwritableOutputIsFoundBeforeTraining) {
  expect_failure("train line.nn --data line.csv --steps 2000000000 -o absent/w", "absent");
  expect_failure("train line.nn --data line.csv --steps 2000000000 -o .", "directory");
}

TEST_F(Cli, AModelTooLargeToSaveIsRefusedBeforeTraining) {
  write("huge.nn",
        "layer stack[200] = Linear(40000, 40000)\ntrain {\n loss = sum(stack(ones([40000])))\n steps = 1\n}\n");
  expect_failure("train huge.nn", "memory");
  expect_failure("train huge.nn --steps 0", "memory");
}

TEST_F(Cli, AFullDiskLeavesTheOldFilesWhole) {
  write("big.nn", "param w: float[20000] = 1\ntrain {\n loss = sum(w * w)\n steps = 1\n}\n");
  run("train big.nn -o w");
  const std::string weights = read("w");
  const std::string checkpoint = read("w.resume");
  const Outcome outcome = finish(start("train big.nn -o w --steps 2", [] {
    const rlimit room{40'000, 40'000};
    setrlimit(RLIMIT_FSIZE, &room);
  }));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_PRED2(contains, outcome.err, "cannot write");
  EXPECT_EQ(read("w"), weights);
  EXPECT_EQ(read("w.resume"), checkpoint);
  for (const auto& entry : fs::directory_iterator(".")) {
    EXPECT_NE(entry.file_size(), 40'000) << "a part of a file is left: " << entry.path();
  }
}

TEST_F(Cli, DivergenceNamesTheStepAndLeavesTheLastGoodFile) {
  // Each step multiplies w by -1e6, so the fifth loss is 1e48, and the seventh step makes w infinite.
  write("m.nn", "param w: float = 1\ntrain {\n loss = w * w\n optimizer = sgd(500000.5)\n steps = 3\n}\n");
  run("train m.nn -o w");
  const std::string before = read("w");
  expect_failure("train m.nn -o w --steps 50", "the loss is not finite at step 5");
  expect_failure("train m.nn -o w --steps 50", "learning rate");
  write("m.nn", "param w: float = 1\ntrain {\n loss = 1e30 * w\n optimizer = sgd(1e30)\n steps = 1\n}\n");
  expect_failure("train m.nn -o w", "`w` is not finite at step 1");
  EXPECT_EQ(read("w"), before);
}

TEST_F(Cli, ASecondRunCannotTakeTheSameOutput) {
  const pid_t first = start(endless);
  await_write(first, "w");
  expect_failure("train line.nn --data line.csv -o w", "another run");
  kill(first, SIGKILL);
  finish(first);
  run("train line.nn --data line.csv -o w --restart");
}

TEST_F(Cli, AClosedPipeIsNotACrash) {
  const auto close_output = [] {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) std::_Exit(126);
    close(ends[0]);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
  };
  EXPECT_EQ(finish(start("train line.nn --data line.csv -o w", close_output)).status, 0);
  EXPECT_EQ(finish(start("predict line.nn --data line.csv --weights w", close_output)).status, 0);
  EXPECT_FALSE(contains(run("train line.nn --data line.csv -o logged"), "\033"));
  EXPECT_EQ(read("w"), read("logged"));
}

TEST_F(Cli, DamagedWeightsAreRefused) {
  run("train line.nn --data line.csv -o w");
  const std::string whole = read("w");
  for (const std::string& bytes : {std::string(), whole.substr(0, 5), whole.substr(0, 40),
                                   whole.substr(0, whole.size() - 1), std::string("PK\3\4 is a zip file")}) {
    write("damaged", bytes);
    expect_failure("eval line.nn --data line.csv --weights damaged", "damaged");
  }
  expect_failure("eval line.nn --data line.csv --weights w.resume", "checkpoint");

  data::Safetensors file = data::read_safetensors("w");
  for (const auto& [metadata, message] :
       {std::pair{R"({"version": 2})", "version 2"}, {R"({"version": 1})", "metadata"}}) {
    file.metadata["nnc"] = metadata;
    write("odd", data::encode_safetensors(file));
    expect_failure("eval line.nn --data line.csv --weights odd", message);
  }
}

TEST_F(Cli, ForeignWeightsLoadIfTheyFit) {
  data::Safetensors file{{{"w", {{{}, {2}}}}}};
  write("partial", data::encode_safetensors(file));
  expect_failure("eval line.nn --data line.csv --weights partial", "lacks `b`");
  const Outcome outcome = finish(start("train line.nn --data line.csv --weights partial --steps 0 -o w"));
  EXPECT_PRED2(contains, outcome.err, "initialised: `b`");
  EXPECT_EQ(tensor("w", "w").at(0), 2);

  file.tensors["b"] = {{{2}, {1, 1}}};
  write("misshapen", data::encode_safetensors(file));
  expect_failure("eval line.nn --data line.csv --weights misshapen", "`b` is [] in the model, but [2] in misshapen");

  file.tensors["b"] = {{{}, {1}}, Storage::F64};
  write("exact", data::encode_safetensors(file));
  EXPECT_EQ(records("eval line.nn --data line.csv --weights exact").at(0)["loss"], 0);
}

TEST_F(Cli, ImportKeepsTheFilesThatItReplaces) {
  run("train line.nn --data line.csv");
  const std::string weights = read("line.safetensors");
  run("export line.nn --weights line.safetensors -o line.onnx");
  run("import line.onnx -o line.nn");
  EXPECT_EQ(read("line.nn.prev"), line_model);
  EXPECT_EQ(read("line.safetensors.prev"), weights);
}

// Every later release must read this file, so never write it anew.
TEST_F(Cli, WeightsOfFormatVersion1StillLoad) {
  fs::copy(NNC_SOURCE_DIR "/tests/cli/version1.safetensors", "w");
  EXPECT_NEAR(records("eval net.nn --weights w --data kinds.csv").at(0)["loss"], 0.0434576, 1e-5);
}

// The same goes for this one, which is three epochs into the run below.
TEST_F(Cli, CheckpointsOfFormatVersion1StillResume) {
  fs::copy(NNC_SOURCE_DIR "/tests/cli/version1.resume", "w.resume");
  const std::vector<Record> resumed = records("train net.nn -o w --resume --epochs 5");
  const std::vector<Record> whole =
      records("train net.nn --data kinds.csv --valid 0.2 --stage whole --precision f64 --epochs 5");
  ASSERT_EQ(resumed.size(), 2);
  EXPECT_NEAR(resumed.back()["loss"], whole.back()["loss"], 1e-7);
}

TEST_F(Cli, AnUnchangedModelResumesEvenIfThisNncBuildsItDifferently) {
  run("train line.nn --data line.csv -o w");
  data::Safetensors file = data::read_safetensors("w.resume");
  std::string& metadata = file.metadata.at("nnc.checkpoint");
  const std::string key = R"("model_fingerprint":")";
  metadata.insert(metadata.find(key) + key.size(), "other");
  write("w.resume", data::encode_safetensors(file));
  write("edited.nn", line_model + "# a comment\n");
  expect_failure("train edited.nn -o w --resume --epochs 3", "another model");
  EXPECT_EQ(records("train line.nn -o w --resume --epochs 3").size(), 1);
}

}  // namespace
}  // namespace nnc::testing
