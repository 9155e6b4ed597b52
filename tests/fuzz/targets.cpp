#include "targets.h"

#include <algorithm>
#include <stdexcept>

#include "ir/graph/text.h"
#include "ir/graph/verify.h"
#include "tools/data/array/formats.h"
#include "tools/data/fit/sources.h"
#include "tools/data/one_hot.h"

namespace nnc::fuzz {
namespace {

using namespace data;

void require(bool condition, const std::string& promise) {
  if (!condition) throw std::logic_error("broken promise: " + promise);
}

template <class Action>
bool accepts(Action action) try {
  action();
  return true;
} catch (const Error&) {
  return false;
}

std::shared_ptr<const Source> source_of(std::string_view text) {
  return std::make_shared<const Source>(Source{"fuzz", std::string(text)});
}

using Fields = std::vector<Declaration>;

Fields fields_of(const std::string& input, const std::string& target) {
  return frontend::declarations(source_of(fmt::format("const n\nconst k\ninput x: {}\ntarget y: {}\n", input, target)),
                                {});
}

/// Compiled code reads every example without checking it.
void check_examples(const Loading& loading, const Examples& examples) {
  require(!examples.set.rows.empty(), "there are examples");
  for (const Declaration& field : loading.request.fields) {
    if (!loading.needs(field)) continue;
    const FieldData& data = examples.set.fields.at(field.name);
    std::string bytes;
    for_each_expanded(data, [&](std::string_view part) { bytes += part; });
    const Array array{.storage = data.layout.storage, .bytes = copy_bytes(bytes)};
    int64_t stride = data.layout.stride;
    for (const int64_t categories : data.categories) stride += std::max<int64_t>(categories - 1, 0);
    const Range range = range_of(field, loading);
    const int64_t size = elements_of(field).value();
    visit_numbers(array, [&](const auto* numbers) {
      for (const Rows* rows : {&examples.set.rows, &examples.valid_rows}) {
        for (int64_t row : *rows) {
          const int64_t begin = row * stride;
          require(row >= 0 && begin + size <= array.size(), "an example lies within its storage");
          require(std::all_of(numbers + begin, numbers + begin + size, [&](double x) { return range.contains(x); }),
                  "values are in range");
        }
      }
    });
  }
}

void load_and_check(Loading& loading, const std::string& name, std::string_view bytes) {
  check_examples(loading, examples_of(loading, {name, {{"", name, gunzip(copy_bytes(bytes), name)}}}));
}

/// Trains each model on the file, then evaluates and predicts with the schema that was saved.
bool load_for(const std::vector<Fields>& models, const std::string& name, std::string_view bytes,
              const std::set<std::string>& optional = {}) {
  bool accepted = false;
  for (const Fields& fields : models) {
    Loading training{{.table = {.words = bytes.size() % 2 == 0}, .fields = fields, .optional = optional},
                     bytes.size() % 3 * 0.2};
    if (!accepts([&] { load_and_check(training, name, bytes); })) continue;
    accepted = true;
    const std::string schema = encode_schema(training.schema);
    require(encode_schema(decode_schema(schema)) == schema, "a schema reads back");
    for (Purpose purpose : {Purpose::Eval, Purpose::Predict}) {
      Loading later{training.request, 0, decode_schema(schema)};
      later.request.purpose = purpose;
      accepts([&] { load_and_check(later, name, bytes); });
    }
  }
  return accepted;
}

template <bool (*has_magic)(std::string_view)>
bool arrays(std::string_view bytes) {
  static const std::vector<Fields> models = {fields_of("float[n]", "class(k)"), fields_of("class(k)[n]", "bool")};
  return has_magic(bytes) && load_for(models, "arrays", bytes, {"y"});
}

const std::vector<Fields>& table_models() {
  static const std::vector<Fields> models = {fields_of("float[n]", "class(k)"), fields_of("float[2, n]", "float"),
                                             fields_of("class(k)[5]", "bool"), fields_of("int[n]", "bool[2]")};
  return models;
}

bool table(std::string_view bytes) { return load_for(table_models(), "table.csv", bytes); }

bool text(std::string_view bytes) {
  static const std::vector<Fields> models = {fields_of("class(k)[3]", "class(k)[3]"),
                                             fields_of("class(40)[3]", "class(40)"), fields_of("class(k)[n]", "bool")};
  return load_for(models, "text.txt", bytes);
}

bool schema(std::string_view bytes) {
  bool accepted = false;
  for (const Fields& fields : table_models()) {
    accepted |= accepts([&] {
      // GCC 12 destroys a nested aggregate twice if a later initialiser throws.
      const Request request{.purpose = Purpose::Eval, .fields = fields};
      Loading loading{request, 0, decode_schema(std::string(bytes))};
      load_and_check(loading, "table.csv", "a,b,y\n1,red,0\n,blue,1\n3,,1\n4,red,0\n");
    });
  }
  return accepted;
}

bool language(std::string_view bytes) {
  if (bytes.find("import") != std::string_view::npos) return false;  // it would open files at random
  std::optional<Model> model;
  if (!accepts([&] { model = frontend::elaborate(source_of(bytes), {}, frontend::Mode::Training); })) return false;
  require(accepts([&] { verify(model->graph); }), "a model's graph is valid");
  return true;
}

bool ir(std::string_view bytes) {
  std::string printed;
  if (!accepts([&] { printed = to_text(parse_graph(source_of(bytes))); })) return false;
  require(to_text(parse_graph(source_of(printed))) == printed, "printed IR reads back");
  return true;
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all = {{"idx", arrays<is_idx>}, {"ir", ir},
                                                    {"language", language},  {"npy", arrays<is_npy>},
                                                    {"npz", arrays<is_zip>}, {"safetensors", arrays<is_safetensors>},
                                                    {"schema", schema},      {"table", table},
                                                    {"text", text}};
  return all;
}

}  // namespace nnc::fuzz
