#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/format.h>

#include "ir/graph/ops/rules.h"
#include "ir/graph/text.h"
#include "ir/graph/verify.h"
#include "ir/overloaded.h"

namespace nnc {
namespace {

/// Each primitive by name, with its attributes still to be read.
template <class... Primitives>
std::map<std::string_view, Op> blank_primitives(const std::variant<Primitives...>&) {
  std::map<std::string_view, Op> blanks{{op::name(Primitives{}), Primitives{}}...};
  for (size_t i = 0; i < op::elementwise_names().size(); ++i) {
    blanks.emplace(op::elementwise_names()[i], static_cast<op::Elementwise>(i));
  }
  return blanks;
}

/// Reads words, numbers, strings and lists. Line ends are only spaces.
class Reader : public op::Attributes {
 public:
  explicit Reader(const std::shared_ptr<const Source>& source) : source_(source), rest_(source->text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
    advance(0);
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool sees(std::string_view token) const {
    return is_word_byte(token[0]) ? next_word() == token : rest_.starts_with(token);
  }

  /// The next word, or the next byte.
  [[nodiscard]] Span here() const {
    const auto begin = static_cast<uint32_t>(source_->text.size() - rest_.size());
    return {source_, begin, begin + static_cast<uint32_t>(next_word().size())};
  }

  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    advance(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(here(), "expected `{}`", token);
  }

  std::string name() {
    if (next_word().empty()) fail(here(), "expected a name");
    return std::string(advance(next_word().size()));
  }

  template <class T>
  T read() {
    T value{};
    read(value);
    return value;
  }

  void field(std::string_view key, Field field, std::optional<int64_t> usual) override {
    if (!key.empty()) {
      if (usual && !sees(key)) return;
      expect(key);
      expect("=");
    }
    std::visit([&](auto* value) { read(*value); }, field);
  }

  size_t word(size_t, std::span<const std::string_view> words) override {
    for (size_t i = 0; i < words.size(); ++i) {
      if (accept(words[i])) return i;
    }
    fail(here(), "expected one of {}", fmt::join(words, ", "));
  }

 private:
  [[nodiscard]] std::string_view next_word() const {
    return rest_.substr(0, std::ranges::find_if_not(rest_, is_word_byte) - rest_.begin());
  }

  /// Takes `count` bytes, and skips the spaces and comments after them.
  std::string_view advance(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    const auto skip_to = [&](size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); };
    for (skip_to(count);; skip_to(rest_.find_first_of("\r\n"))) {
      skip_to(rest_.find_first_not_of(" \t\r\n"));
      if (!rest_.starts_with('#')) return taken;
    }
  }

  template <class Number>
  void read(Number& number) {
    const auto [end, fault] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (fault != std::errc{})
      fail(here(), "expected a number{}", fault == std::errc::invalid_argument ? "" : " in range");
    advance(end - rest_.data());
  }

  void read(bool& flag) { flag = read<int>() != 0; }

  template <class Number>
  void read(std::vector<Number>& list) {
    if (std::is_floating_point_v<Number> && !sees("[")) return list.push_back(read<Number>());
    expect("[");
    while (!accept("]")) {
      if (!list.empty()) expect(",");
      list.push_back(read<Number>());
    }
  }

  void read(Type& type) {
    static constexpr std::array<std::string_view, 3> kinds{"float", "int", "bool"};
    choice(type.dtype, kinds);
    if (sees("[")) read(type.shape);
  }

  void read(std::string& text) {
    const size_t end = rest_.find_first_of("\"\n", 1);
    if (!sees("\"") || end == std::string_view::npos || rest_[end] != '"') fail(here(), "expected a string in quotes");
    text.clear();
    for (size_t i = 1; i < end; ++i) {
      auto byte = static_cast<unsigned char>(rest_[i]);
      if (byte == '\\') {
        if (i + 2 >= end || std::from_chars(&rest_[i + 1], &rest_[i + 3], byte, 16).ptr != &rest_[i + 3]) {
          fail(here(), "a backslash needs two hexadecimal digits");
        }
        i += 2;
      }
      text += static_cast<char>(byte);
    }
    advance(end + 1);
  }

  std::shared_ptr<const Source> source_;
  std::string_view rest_;
};

/// Reads one graph: the whole text, or a body.
class Parser {
 public:
  Parser(Reader& reader, Part& part, int depth) : reader_(reader), part_(part), depth_(depth) {}

  Graph parse() {
    while (depth_ == 0 ? !reader_.at_end() : !reader_.accept("}")) {
      if (reader_.sees("%")) {
        definition();
      } else if (reader_.accept("output")) {
        const std::string name = reader_.sees("\"") ? reader_.read<std::string>() : "";
        graph_.outputs.push_back({name, value()});
      } else if (std::ranges::any_of(part_names, [&](std::string_view part) { return reader_.sees(part); })) {
        reader_.choice(part_, part_names);
        reader_.expect(":");
      } else {
        fail(reader_.here(), "expected `%name = ...` or `output`");
      }
    }
    return std::move(graph_);
  }

 private:
  using Written = std::variant<ValueId, double>;

  ValueId value() {
    reader_.expect("%");
    const Span span = reader_.here();
    const std::string label = reader_.name();
    if (!values_.contains(label)) fail(span, "`%{}` is not defined", label);
    return values_[label];
  }

  void definition() {
    reader_.expect("%");
    const Span label_span = reader_.here();
    const std::string label = reader_.name();
    if (values_.contains(label)) fail(label_span, "`%{}` is defined twice", label);
    reader_.expect("=");

    Origin origin{reader_.here(), "", label[0] >= '0' && label[0] <= '9' ? "" : label, part_};
    Op op = primitive();
    const std::vector<ValueId> operands = operand_list(origin);
    attributes(op, origin.span);

    std::optional<Type> stated;
    bool each = false;
    if (reader_.accept(":")) {
      each = reader_.accept("each");
      stated = reader_.read<Type>();
    }
    if (reader_.accept("@")) origin.layer = reader_.sees("\"") ? reader_.read<std::string>() : reader_.name();

    const Node& node = graph_[values_[label] = graph_.add(std::move(op), operands, origin)];
    if (stated && (*stated != node.type || each != node.per_example)) {
      fail(origin.span, "its type is `{}{}`", node.per_example ? "each " : "", to_string(node.type));
    }
  }

  Op primitive() {
    static const std::map<std::string_view, Op> blanks = blank_primitives(Op{});
    const Span span = reader_.here();
    const std::string name = reader_.name();
    if (!blanks.contains(name)) fail(span, "there is no primitive `{}`", name);
    return blanks.at(name);
  }

  /// A number is a constant of the type of the last operand that is a value.
  std::vector<ValueId> operand_list(const Origin& origin) {
    if (!reader_.accept("(")) return {};
    std::vector<Written> written;
    Type type;
    do {
      written.push_back(reader_.sees("%") ? Written{value()} : Written{reader_.read<double>()});
      if (const auto* id = std::get_if<ValueId>(&written.back())) type = graph_[*id].type;
    } while (reader_.accept(","));
    reader_.expect(")");

    const auto constant = [&](double number) {
      return graph_.add(op::Constant{type, {number}}, {}, {origin.span, "", "", origin.part});
    };
    std::vector<ValueId> operands;
    for (const Written& one : written)
      operands.push_back(std::visit(Overloaded{[](ValueId id) { return id; }, constant}, one));
    return operands;
  }

  void attributes(Op& op, const Span& span) {
    try {
      std::visit([&](auto& primitive) { op::describe(primitive, reader_); }, op);
    } catch (Error& error) {
      if (!error.span.source) error.span = span;
      throw;
    }
    if (op::Body* body = body_of(op)) {
      if (depth_ >= max_body_depth) fail(span, "scans nest at most {} deep", max_body_depth);
      reader_.expect("{");
      body->graph = std::make_shared<Graph>(Parser(reader_, part_, depth_ + 1).parse());
    }
  }

  Reader& reader_;
  Part& part_;
  int depth_;
  Graph graph_;
  std::map<std::string, ValueId> values_;
};

}  // namespace

Graph parse_graph(const std::shared_ptr<const Source>& source) {
  Reader reader(source);
  Part part = Part::Forward;
  Graph graph = Parser(reader, part, 0).parse();
  verify(graph);
  return graph;
}

}  // namespace nnc
