#include "tools/data/schema.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "ir/diagnostic.h"
#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

using nlohmann::json;

constexpr std::array<std::string_view, 5> kind_names = {"number", "category", "label", "truth", "sentence"};

[[noreturn]] void damaged() { fail("the description of the data in the weights file is damaged"); }

/// A JSON string must be UTF-8, so text in any other encoding is saved as a list of its bytes.
json encode_text(const std::string& text) {
  return is_utf8(text) ? json(text) : json(std::vector<uint8_t>(text.begin(), text.end()));
}

std::string decode_string(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text;
  for (const json& byte : value) text += static_cast<char>(byte.get_ref<const json::number_unsigned_t&>());
  return text;
}

template <class T, class Encode>
json encode_all(const std::vector<T>& items, Encode encode) {
  json list = json::array();
  for (const T& item : items) list.push_back(encode(item));
  return list;
}

template <class Decode>
auto decode_all(const json& object, const char* key, Decode decode) {
  std::vector<decltype(decode(object))> items;
  if (!object.contains(key)) return items;
  for (const json& item : object[key]) items.push_back(decode(item));
  return items;
}

json encode_column(const ColumnSchema& column) {
  json object = {{"name", encode_text(column.name)}, {"kind", kind_names[static_cast<size_t>(column.kind)]}};
  if (column.kind == ColumnSchema::Kind::Number) object["fill"] = column.fill;
  if (column.decimal_comma) object["decimal_comma"] = true;
  if (column.unmarked) object["unmarked"] = true;
  if (column.separator != 0) object["separator"] = encode_text({column.separator});
  if (!column.unit.empty()) object["unit"] = encode_text(column.unit);
  if (!column.categories.empty()) object["categories"] = encode_all(column.categories, encode_text);
  return object;
}

ColumnSchema decode_column(const json& object) {
  const size_t kind =
      std::find(kind_names.begin(), kind_names.end(), object.at("kind").get<std::string>()) - kind_names.begin();
  if (kind == kind_names.size()) damaged();
  return {decode_string(object.at("name")),
          static_cast<ColumnSchema::Kind>(kind),
          object.value("fill", 0.0),
          object.value("decimal_comma", false),
          decode_all(object, "categories", decode_string),
          decode_string(object.value("unit", json(""))),
          object.value("unmarked", false),
          decode_string(object.value("separator", json("")))[0]};
}

json encode_field(const FieldSchema& field) {
  json object = {{"target", field.is_target}, {"classes", field.classes}};
  if (!field.columns.empty()) object["columns"] = encode_all(field.columns, encode_column);
  if (field.windowed) object["windowed"] = true;
  if (field.keeps_missing) object["keeps_missing"] = true;
  if (field.largest) object["largest"] = *field.largest;
  if (field.has_unknown) object["has_unknown"] = true;
  if (!field.labels.empty()) object["labels"] = encode_all(field.labels, encode_text);
  if (const auto& vocabulary = field.vocabulary) {
    object["tokens"] = encode_all(vocabulary->tokens, encode_text);
    object["words"] = vocabulary->words;
    object["padded"] = vocabulary->padded;
  }
  return object;
}

FieldSchema decode_field(const json& object) {
  FieldSchema field{object.value("target", false),
                    static_cast<int64_t>(object.at("classes").get_ref<const json::number_unsigned_t&>()),
                    decode_all(object, "columns", decode_column), object.value("windowed", false),
                    decode_all(object, "labels", decode_string)};
  field.keeps_missing = object.value("keeps_missing", false);
  field.has_unknown = object.value("has_unknown", false);
  if (object.contains("largest")) field.largest = object["largest"].get<double>();
  if (object.contains("tokens")) {
    field.vocabulary = {decode_all(object, "tokens", decode_string), object.value("words", false),
                        object.value("padded", false)};
    if (field.vocabulary->padded && field.vocabulary->tokens.size() < 2) damaged();
  }
  for (const ColumnSchema& column : field.columns) {
    if (column.kind == ColumnSchema::Kind::Sentence && (!field.vocabulary || field.columns.size() > 1)) damaged();
    if ((column.kind == ColumnSchema::Kind::Category) == column.categories.empty()) damaged();
  }
  return field;
}

}  // namespace

std::vector<double> FieldSchema::fills() const {
  std::vector<double> row;
  if (keeps_missing || is_target) return row;
  for (const ColumnSchema& column : columns) {
    if (column.kind == ColumnSchema::Kind::Number) row.push_back(column.fill);
    row.resize(row.size() + column.categories.size());
  }
  return row;
}

std::string encode_schema(const Schema& schema) {
  json object = {{"fields", json::object()},
                 {"columns", encode_all(schema.columns, encode_text)},
                 {"header", schema.header},
                 {"missing", encode_all(schema.missing, encode_text)},
                 {"not_missing", encode_all(schema.not_missing, encode_text)},
                 {"id_columns", encode_all(schema.id_columns, encode_text)},
                 {"time_columns", encode_all(schema.time_columns, encode_text)},
                 {"date_order", schema.date_order}};
  if (!schema.from_0_2) object["version"] = 2;
  for (const auto& [name, field] : schema.fields) object["fields"][name] = encode_field(field);
  return object.dump();
}

Schema decode_schema(const std::string& text) try {
  if (text.empty()) return {};
  const json object = json::parse(text);
  Schema schema{.columns = decode_all(object, "columns", decode_string),
                .header = object.value("header", false),
                .missing = decode_all(object, "missing", decode_string),
                .not_missing = decode_all(object, "not_missing", decode_string),
                .id_columns = decode_all(object, "id_columns", decode_string),
                .time_columns = decode_all(object, "time_columns", decode_string),
                .date_order = object.value("date_order", ""),
                .from_0_2 = !object.contains("version")};
  for (const auto& [name, field] : object.at("fields").items()) schema.fields[name] = decode_field(field);
  return schema;
} catch (const json::exception&) {
  damaged();
}

Vocabulary saved_vocabulary(const std::string& schema, const std::string& field) {
  Schema saved = decode_schema(schema);
  if (auto& own = saved.fields[field].vocabulary) return std::move(*own);
  for (auto& [name, other] : saved.fields) {
    if (other.vocabulary) return std::move(*other.vocabulary);
  }
  fail("these weights have no vocabulary, because they were not trained on text");
}

std::vector<std::string> saved_labels(const std::string& schema, const std::string& field) {
  return decode_schema(schema).fields[field].class_names();
}

}  // namespace nnc::data
