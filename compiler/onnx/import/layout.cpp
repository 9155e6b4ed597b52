#include "compiler/onnx/import/layout.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "compiler/onnx/import/script.h"
#include "ir/diagnostic.h"

namespace nnc::onnx {
namespace {

using Path = std::vector<std::string>;
using Names = std::set<std::string>;
using Kind = Holder::Kind;

constexpr size_t longest_name = 200;
constexpr size_t most_digits = 3;

bool is_number(const std::string& part) {
  return part.size() <= most_digits && part.find_first_not_of("0123456789") == std::string::npos &&
         (part == "0" || part[0] != '0');
}

void collect_names(std::string_view text, Names& names) {
  with_names(text, [&](std::string name) { return *names.insert(std::move(name)).first; });
}

/// The parts of the name that a holder wants, or none if the language cannot declare them.
Path path_of(const Holder& holder, const Names& in_declarations, const Names& in_lines) {
  if (holder.wanted.size() > longest_name) return {};
  Path path(1);
  for (const char c : holder.wanted) c == '.' ? void(path.emplace_back()) : path.back().push_back(c);
  const auto is_declarable = [&](const std::string& part) {
    if (part.empty() || part == "_") return false;
    return is_number(part) ||
           (is_name(part) && std::isdigit(part[0]) == 0 && !is_keyword(part) && !in_declarations.contains(part));
  };
  if (!std::ranges::all_of(path, is_declarable) || is_number(path[0]) || in_lines.contains(path[0])) return {};
  // A list holds only layers, and a lone tensor has the name that it was given.
  if (holder.kind != Kind::Layer && (path.size() == 1 || is_number(path.back()))) return {};
  return path;
}

/// A holder, a list or a module.
struct Tree {
  std::string name;
  const Holder* holder = nullptr;
  const Holder* earliest = nullptr;  // of those within it
  std::vector<Tree> children;

  [[nodiscard]] bool is_list() const { return !children.empty() && is_number(children[0].name); }

  /// False if the place is taken, or if it would put numbers and names side by side.
  bool insert(const Path& path, const Holder& added, size_t depth = 0) {
    if (depth == path.size() || holder != nullptr) return false;
    if (!children.empty() && is_list() != is_number(path[depth])) return false;
    if (const auto child = std::ranges::find(children, path[depth], &Tree::name); child != children.end()) {
      if (!child->insert(path, added, depth + 1)) return false;
      child->earliest = std::min(child->earliest, &added);
      return true;
    }
    Tree* leaf = this;
    for (; depth < path.size(); ++depth) leaf = &leaf->children.emplace_back(Tree{path[depth], nullptr, &added});
    leaf->holder = &added;
    return true;
  }
};

class Declarer {
 public:
  explicit Declarer(const std::function<std::string(const std::string&)>& claim) : claim_(claim) {}

  /// A line for each child, in the order of their use.
  std::string members(Tree& tree, const Layout::Place& place) {
    const bool is_top = place.saved.empty();
    std::ranges::sort(tree.children, {}, &Tree::earliest);
    std::string lines;
    for (Tree& child : tree.children) {
      const std::string own = (is_top ? "" : ".") + child.name;
      lines += (is_top ? "" : "  ") + declaration(child, {place.expression + own, place.saved + own}, is_top) + "\n";
    }
    return lines;
  }

  Layout layout;

 private:
  std::string declaration(Tree& tree, Layout::Place place, bool is_top) {
    if (tree.holder == nullptr || tree.holder->kind == Kind::Layer)
      return fmt::format("layer {} = {}", tree.name, constructor(tree, place, tree.name));
    const Holder& tensor = *tree.holder;
    // Only a module can have a state.
    if (tensor.kind == Kind::Fixed && is_top) place = {place.expression + ".value", place.saved + ".value"};
    layout.places[tensor.name] = place;
    if (tensor.kind == Kind::Parameter)
      return fmt::format("param {}: float{} = normal(0, 0.02)", tree.name, tensor.detail == "[]" ? "" : tensor.detail);
    return fmt::format(fmt::runtime(is_top ? "layer {} = Fixed({})" : "state {} = zeros({})"), tree.name,
                       tensor.detail);
  }

  std::string constructor(Tree& tree, const Layout::Place& place, std::string stem) {
    if (tree.holder != nullptr) {
      layout.places[tree.holder->name] = place;
      return tree.holder->detail;
    }
    if (tree.is_list()) {
      std::vector<std::string> items;
      for (Tree& child : tree.children) {
        const size_t number = std::stoul(child.name);
        items.resize(std::max(items.size(), number + 1), "none");
        items[number] =
            constructor(child, {place.expression + "[" + child.name + "]", place.saved + "." + child.name}, stem);
      }
      return "[" + joined(items) + "]";
    }
    const std::string body = members(tree, place);
    std::string& module = modules_[body];
    if (module.empty()) {
      stem[0] = static_cast<char>(std::toupper(stem[0]));
      module = claim_(stem + "Parts");
      layout.modules += fmt::format("module {}() {{\n{}}}\n\n", module, body);
    }
    return module + "()";
  }

  const std::function<std::string(const std::string&)>& claim_;
  std::map<std::string, std::string> modules_;  // by their bodies
};

}  // namespace

Layout lay_out(const std::vector<Holder>& holders, const std::string& text,
               const std::function<std::string(const std::string&)>& claim) {
  Names in_declarations{"none", "normal", "zeros", "Fixed"};
  Names in_lines;
  collect_names(text, in_lines);
  for (const Holder& holder : holders) {
    collect_names(holder.detail, in_declarations);
    in_lines.erase(holder.name);
  }
  // The deepest come first, so that a layer named after a module does not shut out all that the module holds.
  const auto is_deeper = [](const Path& a, const Path& b) { return a.size() > b.size(); };
  std::multimap<Path, const Holder*, decltype(is_deeper)> wishes;
  for (const Holder& holder : holders) wishes.emplace(path_of(holder, in_declarations, in_lines), &holder);
  Tree top;
  std::vector<const Holder*> others;
  for (const auto& [path, holder] : wishes) {
    if (!top.insert(path, *holder)) others.push_back(holder);
  }
  for (const Holder* holder : others) {
    for (std::string name = holder->name; !top.insert({name}, *holder);) name = claim(holder->name);
  }
  Declarer declarer(claim);
  declarer.layout.declarations = declarer.members(top, {});
  return std::move(declarer.layout);
}

std::string with_names(std::string_view text, const std::function<std::string(std::string)>& change) {
  std::string result;
  int brackets = 0;
  for (size_t start = 0, end = 1; start < text.size(); start = end++) {
    const char first = text[start];
    brackets += first == '(' ? 1 : first == ')' ? -1 : 0;
    if (first == '"' || first == '#') end = std::min(text.find(first == '#' ? '\n' : '"', end), text.size() - 1) + 1;
    while (end < text.size() && is_name(text.substr(start, 1)) && is_name(text.substr(end, 1))) ++end;
    const std::string token(text.substr(start, end - start));
    const bool is_own = !result.ends_with('.') && (brackets == 0 || !text.substr(end).starts_with(" = "));
    result += is_own && (is_letter(first) || first == '_') ? change(token) : token;
  }
  return result;
}

}  // namespace nnc::onnx
