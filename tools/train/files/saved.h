// The two files that training writes: the weights, and beside them the checkpoint that `--resume` reads.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tools/data/files/output_file.h"
#include "tools/train/run.h"

namespace nnc::train {

/// What a weights file says about its model. A file from another program says nothing.
struct Metadata {
  frontend::Settings settings;
  std::string schema;
  Precision precision = Precision::F32;
  Counters counters;  // of the last step, for a loss that uses them
};

struct WeightsFile {
  std::filesystem::path path;
  Weights tensors;
  Weights statistics;
  Metadata metadata;
  std::map<std::string, std::string> tied;  // each name that safetensors' `save_model` dropped, and the one it kept
};

/// Throws `Error` if the file is damaged, or of a later format.
WeightsFile read_weights(const std::filesystem::path& path);

/// Moves the model's variables out of the file, at its precision. Throws `Error` at one of another shape.
Weights take_variables(WeightsFile& file, const Problem& problem);

void write_weights(const std::filesystem::path& path, const Problem& problem, const Weights& weights,
                   const Counters& counters);

/// A safetensors file of just these arrays.
void write_arrays(const std::filesystem::path& path, const Weights& arrays);

/// What a run was started with, so that `--resume` need not repeat it and can refuse anything else.
struct Setup {
  Plan plan;
  std::vector<std::string> data;
  std::vector<std::string> valid;
  std::string model_fingerprint;
  std::string source_fingerprint;
  std::string data_fingerprint;
};

/// Where a run is kept. All lie beside the file that `-o` names or links to.
struct RunFiles {
  std::filesystem::path weights;
  std::filesystem::path checkpoint;
  std::filesystem::path previous;   // what was there before the run
  std::filesystem::path stage;      // the result of the last stage that finished, once a later one has saved
  std::filesystem::path abandoned;  // the last weights of a stage that diverged, or of a run that was restarted
};

RunFiles files_of_run(const std::filesystem::path& output);

/// What a checkpoint knows of the run's other files, by the `digest` of their weights.
struct Saved {
  bool is_finished = false;
  std::string at_output;  // as the checkpoint was written, and so still there if the run died then
  std::string stage_result;
};

struct Checkpoint {
  Setup setup;
  Metadata metadata;
  State state;
  Saved saved;
};

Checkpoint read_checkpoint(const std::filesystem::path& path);
void write_checkpoint(const RunFiles& files, const Problem& problem, const Setup& setup, const Saved& saved,
                      const State& state, const LazyWeights& optimizer);

/// Whether the checkpoint is that of a run which came to its end. False if it cannot be read. It reads no tensor.
bool has_finished(const RunFiles& files);

/// Changes with any name or bit.
std::string digest(const Weights& weights);

/// Changes with anything that the stages compute, but not with comments, layout or the stages' lengths.
/// Another nnc may build the same model a little differently, and so change it too.
std::string fingerprint(const Model& model);

/// Changes with the text of the model's files and with its consts, and with nothing else.
std::string source_fingerprint(const Problem& problem);

}  // namespace nnc::train
