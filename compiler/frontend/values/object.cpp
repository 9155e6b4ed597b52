#include "compiler/frontend/values/object.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/overloaded.h"

namespace nnc::frontend {
namespace {

/// A message shows no more of a name or a list than this.
constexpr size_t longest_description = 60;

Object sequence(std::vector<Object> items, bool is_tuple) {
  uint32_t depth = 1;
  for (const Object& item : items) {
    if (const auto* inner = item.as<Sequence>()) depth = std::max(depth, inner->depth + 1);
  }
  if (depth > max_nesting) fail("this is nested more than {} deep", max_nesting);
  return Sequence{std::make_shared<const std::vector<Object>>(std::move(items)), is_tuple, depth};
}

void spell(const Object& object, std::string& text) {
  const auto* sequence = object.as<Sequence>();
  if (sequence == nullptr) {
    text += describe(object);
    return;
  }
  text += sequence->is_tuple ? '(' : '[';
  for (const Object& item : sequence->items()) {
    if (&item != sequence->items().data()) text += ", ";
    if (text.size() > longest_description) {
      text += "...";
      break;
    }
    spell(item, text);
  }
  text += sequence->is_tuple ? ')' : ']';
}

/// Lists share their items, so each is visited once.
bool is_constant(const Object& object, std::set<const void*>& seen) {
  const auto* sequence = object.as<Sequence>();
  if (sequence == nullptr) return !object.is<Array>();
  if (!seen.insert(sequence->shared_items.get()).second) return true;
  return std::ranges::all_of(sequence->items(), [&](const Object& item) { return is_constant(item, seen); });
}

[[noreturn]] void refuse(const Object& object, std::string_view what, std::string_view wanted) {
  if (object.is<Array>()) fail("{} must be {} known at compile time, but {} is not", what, wanted, describe(object));
  fail("{} must be {}, not {}", what, wanted, describe_quoted(object));
}

}  // namespace

Object list(std::vector<Object> items) { return sequence(std::move(items), false); }
Object tuple(std::vector<Object> items) { return sequence(std::move(items), true); }
Object list_of(const Shape& shape) { return list({shape.begin(), shape.end()}); }

std::string describe(const Object& object) {
  const auto quoted = [](std::string_view name) { return fmt::format("`{}`", name); };
  const auto labelled = [&](const std::string& otherwise) {
    const std::string_view label = object.label;
    const bool brief = label.size() <= longest_description && label.find_first_of("\r\n") == std::string_view::npos;
    return brief && !label.empty() ? quoted(label) : otherwise;
  };
  return std::visit(
      Overloaded{
          [](bool truth) -> std::string { return truth ? "true" : "false"; },
          [](int64_t number) { return std::to_string(number); },
          [](double number) {
            const std::string text = std::isnan(number) ? "nan" : fmt::format("{}", number);
            return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
          },
          [](std::string_view text) { return std::string(text.substr(0, longest_description)); },
          [&](const Array& array) { return labelled("a value of type " + to_string(array.value.type())); },
          [&](const Sequence&) {
            std::string text;
            spell(object, text);
            return is_constant(object) ? text : labelled(text);
          },
          [&](const Closure& closure) { return quoted(closure.definition->name.text); },
          [&](const Instance* layer) { return quoted(layer->name); },
          [&](const Rule*) { return labelled("an optimizer"); },
          [](const auto&) -> std::string { return "none"; },
      },
      object.content);
}

std::string describe_quoted(const Object& object) {
  return object.is<std::string_view>() ? '"' + describe(object) + '"' : describe(object);
}

std::string_view kind_of(const Object& object) {
  const auto of_array = [](const Array& array) {
    if (array.classes > 0) return "class";
    return array.value.dtype() == DType::Float ? "float" : array.value.dtype() == DType::Int ? "int" : "bool";
  };
  const auto of_closure = [](const Closure& closure) {
    if (closure.definition->kind == Statement::Kind::Function) return "function";
    return closure.definition->kind == Statement::Kind::Module ? "module" : "optimizer";
  };
  return std::visit(Overloaded{
                        [](bool) { return "bool"; },
                        [](int64_t) { return "int"; },
                        [](double) { return "float"; },
                        [](std::string_view) { return "string"; },
                        [](const Sequence& sequence) { return sequence.is_tuple ? "tuple" : "list"; },
                        [](const Instance*) { return "layer"; },
                        [](const Rule*) { return "optimizer"; },
                        of_array,
                        of_closure,
                        [](const auto&) { return "none"; },
                    },
                    object.content);
}

bool is_constant(const Object& object) {
  std::set<const void*> seen;
  return is_constant(object, seen);
}

bool to_bool(const Object& object, std::string_view what) {
  if (!object.is<bool>()) refuse(object, what, "true or false");
  return *object.as<bool>();
}

int64_t to_integer(const Object& object, std::string_view what) {
  if (!object.is<int64_t>()) refuse(object, what, "an integer");
  return *object.as<int64_t>();
}

int64_t to_size(const Object& object, std::string_view what) {
  const int64_t size = to_integer(object, what);
  if (size < 1) fail("{} must be at least 1, not {}", what, size);
  if (size > max_elements) fail("{} is {}, which is past the limit of {}", what, size, max_elements);
  return size;
}

double to_number(const Object& object, std::string_view what) {
  if (const auto* number = object.as<double>()) return *number;
  if (const auto* truth = object.as<bool>()) return *truth ? 1 : 0;
  if (!object.is<int64_t>()) refuse(object, what, "a number");
  return static_cast<double>(*object.as<int64_t>());
}

std::vector<int64_t> to_integers(const Object& object, std::string_view what) {
  const auto* sequence = object.as<Sequence>();
  std::vector<int64_t> values;
  for (const Object& item : sequence != nullptr ? sequence->items() : std::vector{object}) {
    values.push_back(to_integer(item, what));
    if (values.back() > max_elements || values.back() < -max_elements) {
      fail("{} is {}, which is past the limit of {}", what, values.back(), max_elements);
    }
  }
  return values;
}

Shape to_shape(const Object& object) {
  Shape shape = to_integers(object, "a size");
  check_shape(shape);
  return shape;
}

void check_shape(const Shape& shape) {
  if (shape.size() > max_rank) fail("a value of rank {} is past the limit of {} axes", shape.size(), max_rank);
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 1) fail("every size must be at least 1, but the shape is {}", to_string(shape));
    if (size > max_elements / count) {
      fail("the shape {} has more elements than the limit of {}", to_string(shape), max_elements);
    }
    count *= size;
  }
}

}  // namespace nnc::frontend
