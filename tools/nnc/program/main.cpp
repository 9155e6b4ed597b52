// The command line: which flags each command takes, and how its end becomes an exit status.
#include <cstdio>
#include <exception>
#include <filesystem>
#include <map>
#include <memory>
#include <new>
#include <string>

#include <CLI/CLI.hpp>

#include "compiler/transforms/passes.h"
#include "tools/mpi/job.h"
#include "tools/nnc/commands.h"
#include "tools/nnc/signals.h"
#include "tools/nnc/terminal.h"

namespace nnc::cli {
namespace {

using Run = Status (*)(const Arguments&);

CLI::Validator at_least(int64_t least) { return CLI::Range(least, int64_t{INT32_MAX}); }

/// Shows what a flag takes, and nothing of how that is checked.
struct PlainHelp : CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional() || option->get_type_size() == 0) return "";
    const std::string type = option->get_type_name();
    return " " + type.substr(0, type.find(':'));
  }
};

/// Adds one command's flags. Those that several commands share have a function each.
class Command {
 public:
  Command(CLI::App& app, Arguments& arguments) : app_(app), a_(arguments) {}

  template <class Value>
  CLI::Option* option(const std::string& names, Value& value, const std::string& shown, const std::string& help) {
    return app_.add_option(names, value, help)->type_name(shown)->group(group_);
  }

  void flag(const std::string& names, bool& value, const std::string& help) {
    app_.add_flag(names, value, help)->group(group_);
  }

  /// Each use takes one word, so that the model's path may follow it.
  CLI::Option* repeated(const std::string& names, std::vector<std::string>& values, const std::string& shown,
                        const std::string& help) {
    return option(names, values, shown, help)->allow_extra_args(false);
  }

  Command& model(const std::string& settings_help = "Override a const") {
    app_.add_option("MODEL.nn", a_.model, "The model file")->required();
    settings_ = repeated("--set", a_.settings, "NAME=VALUE", settings_help);
    return *this;
  }

  Command& require_settings() {
    settings_->required();
    return *this;
  }

  Command& weights(const std::string& help = "The trained weights") { return text("--weights", a_.weights, "W", help); }
  Command& output(const std::string& help) { return text("-o,--output", a_.output, "FILE", help); }
  Command& stage(const std::string& help = "This stage, not the last") {
    return text("--stage", a_.stage, "NAME", help);
  }

  Command& plot(const std::string& help, bool required = false) {
    const auto is_svg = [](const std::string& path) { return path.ends_with(".svg") ? "" : "plots are .svg files"; };
    option("--plot", a_.plot, "FILE.svg", help)->check(is_svg)->required(required);
    return *this;
  }

  Command& outputs(const std::string& help = "Only these outputs") {
    repeated("--outputs", a_.outputs, "A,B", help)->delimiter(',');
    return *this;
  }

  Command& batch(const std::string& help) {
    option("--batch", a_.batch, "N", help)->check(at_least(1));
    return *this;
  }

  Command& examples() {
    option("--examples", a_.examples, "N", "How many to draw, for a model that needs no data")->check(at_least(1));
    return *this;
  }

  Command& format() {
    option("--format", a_.format, "text|dot", "Text, or a drawing for Graphviz")->check(CLI::IsMember({"text", "dot"}));
    return *this;
  }

  Command& json() {
    flag("--json", a_.json, "Print results as JSON");
    return *this;
  }

  Command& data() {
    group_ = "Data";
    repeated("--data", a_.data, "D", "A table, text, .npz or MNIST-style folder; or NAME=FILE for each field");
    option("--target-column", a_.table.target_column, "NAME|N", "The column to predict, counting from 1");
    repeated("--drop", a_.table.drop, "A,B", "Leave these columns out")->delimiter(',');
    repeated("--missing", a_.table.missing, "V", "This cell means missing, too");
    repeated("--not-missing", a_.table.not_missing, "V", "This cell, such as NA, is an ordinary value")->delimiter(',');
    repeated("--category", a_.table.categories, "A,B", "These columns are categories")->delimiter(',');
    repeated("--number", a_.table.numbers, "A,B", "These columns are numbers, and features")->delimiter(',');
    app_.add_option_function<std::string>(
            "--decimal", [&a = a_](const std::string& mark) { a.table.decimal_mark = mark == "comma" ? ',' : '.'; },
            "The decimal mark, where a file leaves it in doubt")
        ->check(CLI::IsMember({"point", "comma"}))
        ->type_name("point|comma")
        ->group(group_);
    repeated("--id-column", a_.table.id_columns, "A,B", "What tells several series apart")->delimiter(',');
    repeated("--time-column", a_.table.time_columns, "A,B", "What orders a series, largest unit first")->delimiter(',');
    option("--dates", a_.table.date_order, "dmy|mdy|ymd", "The order within a date, where it is in doubt")
        ->check(CLI::IsMember({"dmy", "mdy", "ymd"}));
    app_.add_flag_callback("--header", [&a = a_] { a.table.header = true; }, "The first row has names")->group(group_);
    app_.add_flag_callback(
            "--no-header", [&a = a_] { a.table.header = false; }, "The first row is data")
        ->group(group_)
        ->excludes("--header");
    app_.add_flag("--words", a_.table.words, "Read text as words, not characters")->group(group_);
    return *this;
  }

  Command& training() {
    data();
    repeated("--valid", a_.valid, "D|SHARE", "Validation data, or a share of --data such as 0.2");
    group_ = "Training";
    weights("Start from these weights").stage("Only this stage").batch("Examples in a step");
    option("--epochs", a_.epochs, "N", "The length of each stage")->check(at_least(0));
    option("--steps", a_.steps, "N", "The same in steps; 0 keeps the initial weights")
        ->check(at_least(0))
        ->excludes("--epochs");
    app_.add_flag("--no-shuffle", a_.no_shuffle, "Keep the data's order")->group(group_);
    return *this;
  }

  Command& resumable() {
    app_.add_flag("--resume", a_.resume, "Continue the run saved at -o")->group(group_);
    app_.add_flag("--restart", a_.restart, "Replace an unfinished run at -o")->group(group_)->excludes("--resume");
    option("--checkpoint-every", a_.checkpoint_seconds, "SECONDS", "How often to save; 30 unless saving is slow")
        ->check(CLI::Range(0.0, 1e9));
    return *this;
  }

  /// It joins before the flags are read, so that a wrong one is reported once.
  Command& across_ranks() {
    app_.preparse_callback([](size_t) { mpi::join(); });
    return *this;
  }

  Command& machine() {
    group_ = "Running";
    static const std::map<std::string, Precision> precisions{
        {"f32", Precision::F32}, {"f64", Precision::F64}, {"bf16", Precision::BF16}};
    app_.add_option_function<std::string>(
            "--precision", [&a = a_](const std::string& name) { a.precision = precisions.at(name); },
            "How floats are computed; f32 by default")
        ->check(CLI::IsMember(precisions))
        ->type_name("f32|f64|bf16")
        ->group(group_);
    option("--seed", a_.seed, "N", "Of all random numbers; 0 by default");
    option("--threads", a_.threads, "N", "At most this many; results do not depend on it")->check(at_least(1));
    option("--cpu", a_.cpu, "NAME", "Compile for this CPU, such as haswell");
    app_.add_flag("-q,--quiet", a_.quiet, "No progress or notes")->group(group_);
    return *this;
  }

 private:
  Command& text(const std::string& names, std::string& value, const std::string& shown, const std::string& help) {
    option(names, value, shown, help)->check([](const std::string& word) { return word.empty() ? "it is empty" : ""; });
    return *this;
  }

  CLI::App& app_;
  Arguments& a_;
  std::string group_ = "Options";
  CLI::Option* settings_ = nullptr;
};

std::string pass_list() {
  std::string text = "\n\nPasses:";
  for (const transforms::Pass& pass : transforms::passes())
    text += fmt::format("\n  {:<18}{}", pass.name, pass.summary);
  return text;
}

void add_commands(CLI::App& app, Arguments& a, Run& chosen) {
  const auto add = [&](const std::string& name, Run run, const std::string& summary, const std::string& example) {
    CLI::App* command = app.add_subcommand(name, summary)->group("Commands");
    command->footer("Example:\n  nnc " + name + " " + example)->callback([&chosen, run] { chosen = run; });
    return Command(*command, a);
  };

  add("check", run_check, "Find a model's faults, and show its layers and costs", "model.nn")
      .model()
      .json()
      .weights("Take consts and open sizes from these weights")
      .batch("Examples in a step")
      .data()
      .machine();

  add("train", run_train, "Train a model and save its weights",
      "model.nn --data flowers.csv --target-column species --valid 0.2 --plot loss.svg")
      .model()
      .output("Where to save the weights; the model's name by default")
      .json()
      .plot("Draw the loss and metrics")
      .training()
      .resumable()
      .across_ranks()
      .machine();

  add("eval", run_eval, "Measure the loss and metrics on a data set",
      "model.nn --weights model.safetensors --data test.csv")
      .model()
      .weights()
      .stage()
      .batch("Examples at a time")
      .examples()
      .json()
      .data()
      .machine();

  add("predict", run_predict, "Write the outputs for each row of the data",
      "model.nn --weights model.safetensors --data new.csv -o answers.csv")
      .model()
      .weights()
      .output("A .csv, .npy, .npz or .png; CSV on standard output by default")
      .outputs()
      .batch("Examples at a time")
      .examples()
      .data()
      .machine();

  Command generate = add("generate", run_generate, "Continue a text with a next-token model",
                         "gpt.nn --weights gpt.safetensors --prompt 'ROMEO:' --temperature 0.8");
  generate.model().weights().outputs("The output that has the scores");
  generate.option("--prompt", a.prompt, "TEXT", "The text to continue")->required();
  generate.option("--length", a.length, "N", "How many tokens to add; 500 by default")->check(at_least(0));
  generate.option("--temperature", a.temperature, "T", "1 by default; lower is tamer, and 0 takes the likeliest")
      ->check(CLI::Range(0.0, 1e9));
  generate.json().machine();

  add("grad", run_grad, "Compute the gradient of the mean loss, and show its norms",
      "model.nn --weights model.safetensors --data train.npz -o gradient.safetensors")
      .model()
      .weights("The weights; the initial ones by default")
      .output("Save the gradient")
      .stage()
      .batch("Examples at a time")
      .examples()
      .json()
      .data()
      .machine();

  add("gradcheck", run_gradcheck, "Compare compiled gradients with finite differences", "model.nn")
      .model()
      .weights("Check near these weights, not the initial ones")
      .stage()
      .batch("Examples to check on; 5 by default")
      .json()
      .data()
      .machine();

  Command dump = add("dump", run_dump, "Show a training step at any level of the compiler",
                     "model.nn --ir grad --format dot | dot -Tsvg > step.svg");
  dump.option("--ir", a.level, "LEVEL", "graph (the default), grad, fused, loops, llvm or asm")
      ->check(CLI::IsMember({"graph", "grad", "fused", "loops", "llvm", "asm"}));
  dump.model()
      .format()
      .output("Write it to a file")
      .stage()
      .outputs("Show the code that predicts these instead")
      .weights("Take consts and open sizes from these weights")
      .batch("Examples in a step")
      .data()
      .machine();

  Command opt = add("opt", run_opt, "Run passes on dumped graph IR", "step.nnir --passes simplify" + pass_list());
  opt.option("FILE.nnir", a.model, "", "From `nnc dump --ir graph` or `--ir grad`")->required();
  opt.repeated("--passes", a.passes, "A,B", "The passes, in order")->delimiter(',');
  opt.format();

  add("bench", run_bench, "Time a step and each of its kernels on random data", "model.nn --batch 256")
      .model()
      .stage()
      .outputs("Time the code that predicts these instead")
      .weights("Take consts and open sizes from these weights")
      .batch("Examples in a step")
      .json()
      .machine();

  Command compile = add("compile", run_compile, "Write a model as object code for C, with its header",
                        "model.nn --weights model.safetensors -o model.a --cpu x86-64-v3");
  compile.option("-o,--output", a.output, "FILE", "NAME.o, NAME.a or NAME.so; NAME.h goes beside it")->required();
  compile.model().weights("The weights to build in; the initial ones by default").outputs();
  compile.flag("--train", a.trains, "Add NAME_train, one step of the last stage");
  compile.stage().batch("The most examples at once; 1 gives the smallest struct");
  compile.option("--steps", a.steps, "N", "How many steps there will be, for a schedule")->check(at_least(1));
  compile.option("--target", a.target, "TRIPLE", "Compile for another system, such as aarch64-linux-gnu");
  compile.json().machine();

  add("sweep", run_sweep, "Train with each combination of consts, and rank the runs",
      "model.nn --data train.csv --valid 0.2 --set lr=0.001,0.01,0.1 --set hidden=32,64 --plot sweep.svg")
      .model("A const and the values to try, with commas between")
      .require_settings()
      .json()
      .plot("Draw the runs together")
      .training()
      .across_ranks()
      .machine();

  add("landscape", run_landscape, "Train, then draw the loss around the path taken",
      "model.nn --data train.csv --plot landscape.svg")
      .model()
      .json()
      .plot("Where to draw it", true)
      .training()
      .machine();

  Command importer =
      add("import", run_import, "Turn an ONNX model into a model file and its weights", "model.onnx -o model.nn");
  importer.option("model", a.model, "M.onnx", "The ONNX file")->required();
  importer.output("The .nn file; the weights go beside it, as .safetensors");
  importer.repeated("--set", a.settings, "AXIS=N", "Fix the size of a dynamic axis, or of the batch");
  importer.flag("--no-batch", a.no_batch, "Drop no batch axis: whole tensors are one example");
  importer.flag("-q,--quiet", a.quiet, "No notes");

  Command exporter = add("export", run_export, "Write a model and its weights as an ONNX file",
                         "model.nn --weights model.safetensors -o model.onnx");
  exporter.model().weights().output("The .onnx file").outputs();
  exporter.option("--seed", a.seed, "N", "Draw the same series of random numbers in every session");
  exporter.flag("-q,--quiet", a.quiet, "No notes");
}

struct Ending {
  Status status = Status::Success;
  std::string complaint;
};

Ending report(const Error& error, Status status) {
  std::string text = render(error, has_colour(stderr));
  if (!text.ends_with('\n')) text += '\n';
  return {status, text};
}

/// Returns false if the words only ask for help or the version, which it prints.
bool parse(CLI::App& app, int argc, char** argv) try {
  app.parse(argc, argv);
  return true;
} catch (const CLI::Success& help) {
  app.exit(help);
  return false;
}

Ending run(int argc, char** argv) {
  CLI::App app("nnc compiles neural networks to fast CPU code, and trains them.\n", "nnc");
  app.set_version_flag("--version", "nnc " NNC_VERSION);
  app.require_subcommand(0, 1);
  app.formatter(std::make_shared<PlainHelp>());
  app.get_formatter()->column_width(32);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  Arguments arguments;
  Run chosen = nullptr;
  add_commands(app, arguments, chosen);
  app.footer("Start with:\n  nnc train model.nn --data data.csv\n  nnc COMMAND --help");

  const auto command = [&] {
    return app.get_subcommands().empty() ? "nnc" : "nnc " + app.get_subcommands().front()->get_name();
  };
  const auto wrong_usage = [&](const std::string& message) {
    return report(Error(message, {}, {{{}, fmt::format("`{} --help` shows the usage", command())}}), Status::Usage);
  };
  try {
    const bool has_work = parse(app, argc, argv);
    mpi::require_same(mpi::ranks(), has_work ? command() : "", "commands");
    if (!has_work) return {};
    if (chosen != nullptr) return {chosen(arguments)};
    return {Status::Usage, app.help()};
  } catch (const CLI::ParseError& error) {
    return wrong_usage(error.what());
  } catch (const UsageError& error) {
    return wrong_usage(error.what());
  } catch (const Error& error) {
    return report(error, Status::Fault);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(Error(fmt::format("{}: {}", error.path1().string(), error.code().message())), Status::Fault);
  } catch (const std::bad_alloc&) {
    return report(Error("out of memory"), Status::Fault);
  } catch (const std::exception& error) {
    return report(Error(fmt::format("a fault in nnc itself: {}", error.what())), Status::Fault);
  }
}

}  // namespace
}  // namespace nnc::cli

int main(int argc, char** argv) {
  nnc::cli::reserve_standard_streams();
  nnc::cli::handle_signals();
  const auto [status, complaint] = nnc::cli::run(argc, argv);
  nnc::mpi::leave(static_cast<int>(status), complaint);
  return static_cast<int>(status);
}
