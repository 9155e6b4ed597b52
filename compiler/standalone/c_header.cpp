#include "compiler/standalone/c_header.h"

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>

#include "compiler/executable.h"
#include "ir/caller.h"

namespace nnc {
namespace {

using fmt::format;

// The keywords of C and C++, and the lower-case macros and types that common headers and compilers define.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum errno explicit export extern false float for friend"
    " goto if imaginary inline int int32_t linux long mutable namespace new noexcept noreturn not not_eq nullptr"
    " operator or or_eq private protected public register reinterpret_cast requires restrict return short signed"
    " size_t sizeof static static_assert static_cast stderr stdin stdout struct switch template this thread_local"
    " throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile"
    " wchar_t while xor xor_eq ";

/// Hands out names that are neither reserved nor taken.
class Names {
 public:
  Names(std::initializer_list<std::string> taken) : taken_(taken) {}

  std::string take(const std::string& wanted) {
    std::string name = c_identifier(wanted);
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

  /// A name with no lower-case letter may be anybody's macro.
  std::string take_parameter(const std::string& wanted) {
    const bool is_risky = reserved_words.find(" " + wanted + " ") != std::string_view::npos ||
                          wanted.starts_with('_') ||
                          std::ranges::none_of(wanted, [](unsigned char c) { return std::islower(c); });
    return take(is_risky ? "the_" + wanted : wanted);
  }

 private:
  std::set<std::string> taken_;
};

/// Octal escapes end after three digits, and `?` could start a trigraph.
std::string c_string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text)
    quoted += c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?' ? format("\\{:03o}", c)
                                                                      : std::string(1, static_cast<char>(c));
  return quoted + '"';
}

const char* c_type(Storage storage) {
  return storage == Storage::F32 ? "float" : storage == Storage::F64 ? "double" : "int32_t";
}

class HeaderWriter {
 public:
  explicit HeaderWriter(const loop::Library& library) : library_(library), name_(library.name) {}

  std::string facts(const std::vector<loop::Argument>& arguments, std::string_view role) {
    std::string text;
    for (const loop::Argument& argument : arguments) {
      const std::string own = c_identifier(argument.name);
      const std::string type = argument.classes > 0
                                   ? format("class({}){}", argument.classes,
                                            argument.type.shape.empty() ? "" : to_string(argument.type.shape))
                                   : to_string(argument.type);
      text += format("/* {} {}: {} */\nenum {{ {} = {}", argument.is_target ? "target" : role, own, type,
                     global(own + "_size"), element_count(argument.type.shape));
      for (size_t axis = 0; axis < argument.type.shape.size(); ++axis)
        text += format(", {} = {}", global(format("{}_shape{}", own, axis)), argument.type.shape[axis]);
      if (argument.classes > 0) text += format(", {} = {}", global(own + "_classes"), argument.classes);
      text += " };\n";
      if (!argument.labels.empty()) {
        text += format("static inline const char* {}(size_t index) {{\n  static const char* const labels[] = {{\n",
                       global(own + "_label"));
        for (const std::string& label : argument.labels) text += format("      {},\n", c_string(label));
        text += format("  }};\n  return index < {} ? labels[index] : NULL;\n}}\n", argument.labels.size());
      }
      text += "\n";
    }
    return text;
  }

  [[nodiscard]] std::string parameters(const std::vector<loop::Argument>& read,
                                       const std::vector<loop::Argument>& written = {}) const {
    Names names{"m", "count", "loss", name_ + "_model"};
    std::string text = format("{}_model* m", name_);
    for (const auto* arguments : {&read, &written})
      for (const loop::Argument& argument : *arguments)
        text += format(", {}{}* {}", arguments == &read ? "const " : "", c_type(library_.storage_of(argument)),
                       names.take_parameter(argument.name));
    return text;
  }

  /// Empty if no call uses the tensor.
  std::string accessor(const std::string& tensor_name, const std::string& name) {
    const loop::Export* tensor = library_.train ? library_.train->program.find(tensor_name) : nullptr;
    if (!tensor) tensor = library_.predict_one.program.find(tensor_name);
    return tensor ? accessor(*tensor, name) : "";
  }

  std::string accessor(const loop::Export& tensor, const std::string& name) {
    std::string indices;
    std::string place;
    for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
      indices += format(", size_t i{}", axis);
      place += format(" + i{} * {}", axis, tensor.strides[axis]);
    }
    return format("static inline {0}* {1}({2}_model* m{3}) {{{4}\n  return ({0}*)(void*)(m->memory + {5}){6};\n}}\n",
                  c_type(*tensor.storage), global(name), name_, indices,
                  tensor.shape.empty() ? "" : format(" /* {} */", to_string(tensor.shape)), tensor.offset, place);
  }

 private:
  std::string global(const std::string& name) { return name_ + "_" + globals_.take(name); }

  const loop::Library& library_;
  std::string name_;
  Names globals_{"model", "size", "init", "predict", "predict_batch", "train", "train_batch", "H"};
};

constexpr std::string_view header_form = R"(/* The model `{name}`, compiled by nnc for {cpu}.
 *
 * Link it with libm. No call allocates, locks or starts a thread, and each leaves the floating-point mode and flags
 * as it found them. Arrays are dense and row-major; ints, classes and bools are int32_t. */
#ifndef {name}_H
#define {name}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* The weights and all working memory. Give each thread its own; a copy is a snapshot. */
typedef struct {name}_model {{
#ifdef __cplusplus
  alignas(64)
#else
  _Alignas(64)
#endif
  unsigned char memory[{bytes}];
}} {name}_model;

/* sizeof({name}_model), for callers that cannot read this file. */
size_t {name}_size(void);

/* Sets the weights that were compiled in. Returns nonzero if this CPU lacks a needed feature. */
int {name}_init({name}_model* m);

/* One example. An output may share its array with an input, so a recurrent state can be updated in place.
 * Returns nonzero, and changes nothing, if a class is out of range. */
int {name}_predict({predict});

/* The same for `count` examples, one after another in each array. */
int {name}_predict_batch({predict}, size_t count);
{train}
{facts}/* Each gives the address of one element of a parameter, a state or a counter, to read or to write. */
{accessors}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr std::string_view train_form = R"(
/* One training step on 1 to {name}_train_batch examples. Their mean loss goes to `loss`, unless that is NULL.
 * Returns 1, and changes nothing, for any other count, a class out of range, an infinity, or a NaN that the model
 * does not test for. Returns 2 if the loss was not finite, after which the weights are of no use. */
int {name}_train({parameters}, size_t count, {real}* loss);
enum {{ {name}_train_batch = {batch} }};
)";

}  // namespace

std::string c_identifier(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return text.empty() || std::isdigit(text[0]) != 0 ? "n" + text : text;
}

bool is_generated_header(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  return line.starts_with("/* The model `") && line.find("`, compiled by nnc for ") != std::string_view::npos;
}

std::string c_header(const loop::Library& library, const std::vector<std::string>& variables, const std::string& cpu) {
  using fmt::arg;
  HeaderWriter writer(library);
  std::string facts = writer.facts(library.inputs, "input");
  std::vector<loop::Argument> other_fields = library.training_fields;
  std::erase_if(other_fields, [&](const loop::Argument& field) {
    return std::ranges::count(library.inputs, field.name, &loop::Argument::name) > 0;
  });
  facts += writer.facts(other_fields, "input");
  facts += writer.facts(library.outputs, "output");
  std::string accessors;
  for (const auto& [name, member] : counter_members) accessors += writer.accessor(caller::counter(name), name);
  for (const std::string& name : variables) accessors += writer.accessor(name, name);
  if (library.examples_drawn)
    accessors += writer.accessor({.offset = *library.examples_drawn, .storage = Storage::I32}, "examples_drawn");
  const std::string train =
      !library.train
          ? ""
          : format(train_form, arg("name", library.name), arg("parameters", writer.parameters(library.training_fields)),
                   arg("real", c_type(library.floats)), arg("batch", library.train->batch));
  return format(header_form, arg("name", library.name), arg("cpu", cpu), arg("bytes", library.arena_bytes),
                arg("predict", writer.parameters(library.inputs, library.outputs)), arg("train", train),
                arg("facts", facts), arg("accessors", accessors));
}

}  // namespace nnc
