// A training stage for an imported model. ONNX has no loss, so one is chosen from how the model ends.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"
#include "compiler/onnx/import/term.h"

namespace nnc::onnx {

/// A softmax or a sigmoid that an output comes from.
struct Head {
  std::string logits;  // the value that it takes; empty if there is none
  bool is_binary = false;
};

Head find_head(const proto::Model& model);

/// The name of the scores within a LinearClassifier.
inline std::string logits_within(const proto::Node& node) { return node.outputs[0] + "\nlogits"; }

struct StageText {
  std::string text;
  bool is_certain = false;
  std::string target;
  int64_t classes = 0;  // of the target, and 2 for a bool
};

StageText write_stage(const Head& head, const std::optional<Term>& logits, const Terms& outputs,
                      const std::vector<Renamed>& names);

/// The stage as a comment.
std::string as_suggestion(const std::string& stage);

}  // namespace nnc::onnx
