// Shapes are worked out with numbers that stand in for the batch and for other dynamic sizes. A model is translated
// twice, with different ones: if the results agree, nothing in them depends on those numbers.
#include "compiler/onnx/import.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>

#include "compiler/frontend/frontend.h"
#include "compiler/onnx/import/magnitudes.h"
#include "compiler/onnx/import/stage.h"
#include "compiler/onnx/import/translate.h"

namespace nnc::onnx {
namespace {

constexpr int64_t newest_opset = 26;

/// For the batch, then for each open size. Those of a trial are primes, or twice a prime, so that a product tells which
/// went into it. An open size's two differ by a large prime, so that they leave different remainders.
constexpr std::array<std::array<int64_t, 5>, 2> stand_ins{
    {{least_stand_in, 227, 239, 251, 263}, {223, 466, 502, 562, 622}}};

/// Weights are transposed, sliced and reordered a few times each.
constexpr int64_t copies_of_a_weight = 8;

std::vector<proto::Port> data_inputs(const proto::Graph& graph) {
  std::set<std::string> initialized;
  for (const proto::Array& array : graph.initializers) initialized.insert(array.name);
  std::vector<proto::Port> inputs;
  for (const proto::Port& port : graph.inputs) {
    if (initialized.contains(port.name)) continue;
    if (port.element != proto::Element::None && !port.shape) fail("its input `{}` has no shape", printable(port.name));
    inputs.push_back(port);
    if (!port.shape) inputs.back().shape.emplace();
  }
  return inputs;
}

/// The first, except that recurrent operators have the batch second.
size_t likely_batch_axis(const proto::Graph& graph, const proto::Port& input) {
  const bool is_recurrent = std::ranges::any_of(graph.nodes, [&](const proto::Node& node) {
    if (node.op != "LSTM" && node.op != "GRU" && node.op != "RNN") return false;
    const auto layout = node.attributes.find("layout");
    const int64_t* batch_first = layout == node.attributes.end() ? nullptr : std::get_if<int64_t>(&layout->second);
    return (batch_first == nullptr || *batch_first == 0) && std::ranges::count(node.inputs, input.name) > 0;
  });
  return is_recurrent && input.shape->size() == 3 ? 1 : 0;
}

/// A dynamic axis that is named for it, or else the likely axis of the first input.
std::optional<proto::Dimension> batch_dimension(const proto::Graph& graph, const std::vector<proto::Port>& inputs) {
  for (const proto::Port& port : inputs) {
    for (const proto::Dimension& d : *port.shape) {
      if (d.size < 0 && (d.name.find("batch") != std::string::npos || d.name.find("Batch") != std::string::npos))
        return d;
    }
  }
  if (inputs.empty() || inputs[0].shape->empty()) return std::nullopt;
  return (*inputs[0].shape)[likely_batch_axis(graph, inputs[0])];
}

int batch_axis(const std::vector<proto::Dimension>& shape, size_t likely, const proto::Dimension& batch) {
  const auto is_batch = [&](const proto::Dimension& d) {
    return batch.size < 0 ? d.size < 0 && d.name == batch.name : d.size == batch.size;
  };
  if (shape.empty()) return -1;
  if (is_batch(shape[likely])) return static_cast<int>(likely);
  const auto found = std::ranges::find_if(shape, is_batch);
  if (found != shape.end()) return static_cast<int>(found - shape.begin());
  // Some exporters give each input's batch a name of its own.
  return shape[likely].size < 0 ? static_cast<int>(likely) : -1;
}

bool has_doubles(const proto::Graph& graph) {
  const auto is_double = [](const auto& x) { return x.element == proto::Element::Double; };
  return std::ranges::any_of(graph.inputs, is_double) || std::ranges::any_of(graph.outputs, is_double);
}

/// One translation of a model.
class Trial {
 public:
  Trial(const proto::Model& model, const ImportOptions& options, size_t number, const Findings& findings = {})
      : model_(model),
        options_(options),
        stand_ins_(stand_ins[number]),
        translation_(script, model.opset, model.graph) {
    script.told = script.found = findings;
    script.declares_weights = model.producer == "nnc";
  }

  void run() {
    const std::vector<proto::Port> inputs = data_inputs(model_.graph);
    if (options_.batched) batch_ = batch_dimension(model_.graph, inputs);
    script.batch = batch_ ? batch_->size : 1;
    if (script.batch < 0 && options_.sizes.contains(batch_name()))
      script.batch = sizes_[batch_name()] = options_.sizes.at(batch_name());
    script.dynamic_batch = script.batch < 0;
    if (script.dynamic_batch) script.batch = stand_ins_[0];
    for (const proto::Array& array : model_.graph.initializers)
      script.allowance += array.values ? copies_of_a_weight * std::ssize(*array.values) : 0;
    script.has_doubles = has_doubles(model_.graph);
    for (const proto::Port& port : inputs) result.inputs.push_back({script.claim(port.name, "x")});
    for (const proto::Port& port : model_.graph.outputs) result.outputs.push_back({script.claim(port.name, "y")});
    if (result.outputs.empty()) fail("it has no outputs");
    for (size_t i = 0; i < inputs.size(); ++i) add_input(inputs[i], result.inputs[i]);
    for (const auto& [name, size] : options_.sizes) {
      if (!sizes_.contains(name))
        fail("cannot set `{}`, since no input has a dynamic axis of that name", printable(name));
    }

    const Head head = find_head(model_);
    if (!head.logits.empty()) translation_.keep(head.logits, "logits");
    outputs = translation_.run();
    const auto labelled = std::ranges::find_if(outputs, [](const Term& y) { return y.labels != nullptr; });
    if (labelled != outputs.end()) result.labels = *labelled->labels;
    for (size_t i = 0; i < outputs.size(); ++i) add_output(outputs[i], result.outputs[i]);
    stage =
        write_stage(head, head.logits.empty() ? std::nullopt : translation_.find(head.logits), outputs, result.outputs);
    result.target = stage.target.empty() ? script.claim("label", "label") : stage.target;
    const std::string start = heading() + consts_ + (consts_.empty() ? "" : "\n") + fields_ + "\n";
    result.text = start + script.finish(start + stage.text);
  }

  /// What `--set` calls the batch's axis.
  [[nodiscard]] std::string batch_name() const {
    return identifier(batch_->name).empty() ? "batch" : identifier(batch_->name);
  }

  /// What to say when a fault may come from a size that only stands in for one.
  [[nodiscard]] std::string advice() const {
    std::string flags;
    for (const std::string& name : open_) flags += fmt::format("{}--set {}=N", flags.empty() ? "" : " ", name);
    return flags.empty() ? "" : fmt::format("; if it needs its dynamic axes fixed, add `{}`", flags);
  }

  Script script;
  Imported result;  // so far without weights or a stage
  Terms outputs;
  StageText stage;

 private:
  [[nodiscard]] std::string heading() const {
    const std::string maker = printable(model_.producer + " " + model_.producer_version);
    return fmt::format("# Imported from ONNX (opset {}{}). Give its .safetensors file as `--weights`.\n", model_.opset,
                       model_.producer.empty() ? "" : ", made by " + maker) +
           "\n";
  }

  int64_t dynamic_size(const std::string& wanted) {
    int64_t& size = sizes_[wanted];
    if (size > 0) return size;
    const std::string name = script.claim(wanted, "size");
    if (const auto given = options_.sizes.find(wanted); given != options_.sizes.end()) return size = given->second;
    if (script.open_sizes.size() + 1 == stand_ins_.size()) fail("it has too many dynamic axes");
    size = stand_ins_[script.open_sizes.size() + 1];
    script.open_sizes[size] = name;
    open_.push_back(wanted);
    consts_ += fmt::format("const {}  # taken from the data, or from `--set`\n", name);
    return size;
  }

  void add_input(const proto::Port& port, Renamed& field) {
    if (port.element == proto::Element::BFloat16)
      fail("inputs of the type {} are not supported", to_string(port.element));
    Term x{.script = &script, .dtype = dtype_of(port.element), .text = field.name, .narrow = narrow(port.element)};
    x.batch = field.batch_axis = batch_ ? batch_axis(*port.shape, likely_batch_axis(model_.graph, port), *batch_) : -1;
    for (const proto::Dimension& d : *port.shape) {
      const std::string name =
          identifier(d.name).empty() ? fmt::format("{}_size{}", field.name, x.rank()) : identifier(d.name);
      x.shape.push_back(x.rank() == x.batch ? script.batch : d.size < 0 ? dynamic_size(name) : d.size);
    }
    if (product(x.shape) == 0) fail("its input `{}` is empty", printable(port.name));
    x.held = x.local();
    fields_ +=
        fmt::format("input {}: {}{}\n", field.name, to_string(x.dtype), x.held.empty() ? "" : script.sizes(x.held));
    x.from_input = true;
    translation_.define(port.name, bounded_input(x, field.name, port.element));
  }

  void add_output(Term& y, Renamed& output) {
    if (batch_ && script.batch == 1 && y.batch < 0 && y.rank() > 0 && y.shape[0] == 1) y.batch = 0;
    // A fixed first axis may be no batch at all, so it must come out as it went in.
    if (y.batch >= 0 && !y.drops_axis() && !script.dynamic_batch) refuse_mixing();
    output.batch_axis = y.drops_axis() ? y.batch : -1;
    const bool is_text = y.narrow == proto::Element::String;
    if (is_text && (!y.labels || *y.labels != result.labels))
      fail("strings are supported only as a classifier's labels");
    // Quantised numbers are floats so far, and a class would be printed as its label.
    const bool needs_ints =
        y.dtype == DType::Int ? !y.labels && !result.labels.empty() : y.narrow && dtype_of(*y.narrow) == DType::Int;
    script.write(
        fmt::format(fmt::runtime(needs_ints ? "output {} = int({})" : "output {} = {}"), output.name, code(y)));
  }

  const proto::Model& model_;
  const ImportOptions& options_;
  const std::array<int64_t, 5>& stand_ins_;
  Translation translation_;
  std::optional<proto::Dimension> batch_;
  std::map<std::string, int64_t> sizes_;
  std::vector<std::string> open_;
  std::string consts_;
  std::string fields_;
};

bool agree(const Trial& a, const Trial& b) {
  const auto same = [](const auto& x, const auto& y) {
    const auto& [shape, values] = x.second;
    return x.first == y.first && shape == y.second.shape && (values == y.second.values || *values == *y.second.values);
  };
  return a.result.text == b.result.text && a.script.discarded == b.script.discarded &&
         std::ranges::equal(a.script.weights, b.script.weights, same);
}

Model compile(const std::string& text, const Script& script) {
  frontend::Settings settings;
  for (const auto& [size, name] : script.open_sizes) settings[name] = std::to_string(size);
  return frontend::elaborate(std::make_shared<const Source>(Source{"imported.nn", text}), settings,
                             frontend::Mode::Training);
}

/// Adds the stage if the model trains with it, and else suggests it.
void add_stage(const Trial& trial, Imported& result, Model& model) {
  if (trial.stage.is_certain) {
    try {
      model = compile(result.text + trial.stage.text, trial.script);
      result.text += trial.stage.text;
      return;
    } catch (const Error&) {
      // Such as a weight that no gradient reaches.
    }
  }
  result.text += as_suggestion(trial.stage.text);
}

/// Has the front end check the text, and adds the weights that it uses.
Imported finish(Trial& trial) {
  Imported result = std::move(trial.result);
  result.has_doubles = trial.script.has_doubles;
  result.limits = trial.script.bounds.limits();
  std::ranges::set_difference(trial.script.doubted, trial.script.trained, std::back_inserter(result.fixed));
  Model model = compile(result.text, trial.script);
  for (size_t i = 0; i < trial.outputs.size(); ++i) {
    if (model.graph[model.outputs[i].value].type.shape != trial.outputs[i].local()) {
      fail("the shapes that lead to `{}` do not suit their operators", result.outputs[i].name);
    }
    if (trial.outputs[i].narrow == proto::Element::String && model.outputs[i].classes != std::ssize(result.labels))
      fail("strings are supported only as a classifier's labels");
  }
  // Labels that do not name the classes of the stage would mislead it.
  if (trial.stage.is_certain && !result.labels.empty() && trial.stage.classes != std::ssize(result.labels))
    trial.stage.is_certain = false;
  if (!model.variables.empty()) add_stage(trial, result, model);
  for (const Variable& variable : model.variables) {
    const Weight& weight = trial.script.weights.at(variable.name);
    if (weight.shape != model.graph[variable.value].type.shape) fail("`{}` has the wrong shape", variable.name);
    result.weights[variable.name] = weight;
  }
  return result;
}

}  // namespace

Imported import_model(const proto::Model& model, const ImportOptions& options) {
  if (model.opset > newest_opset) fail("opset {} is not supported; the newest is {}", model.opset, newest_opset);
  auto first = std::make_unique<Trial>(model, options, 0);
  try {
    for (first->run(); first->script.found != first->script.told; first->run()) {
      const Findings findings = first->script.found;
      first = std::make_unique<Trial>(model, options, 0, findings);
    }
    if (first->script.dynamic_batch || !first->script.open_sizes.empty()) {
      Trial second(model, options, 1, first->script.told);
      second.script.views = first->script.views;
      second.run();
      if (!agree(*first, second)) {
        fail("its results depend on the size of the batch or of another dynamic axis{}",
             first->script.dynamic_batch
                 ? fmt::format("; with `--set {}=1`, each example is a batch", first->batch_name())
                 : "");
      }
    }
    return finish(*first);
  } catch (const Error& error) {
    fail("{}{}", error.what(), first->advice());
  }
}

}  // namespace nnc::onnx
