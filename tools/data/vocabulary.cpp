#include "tools/data/vocabulary.h"

#include "ir/diagnostic.h"
#include "tools/data/schema.h"
#include "tools/data/tokens.h"

namespace nnc::data {

std::vector<int32_t> Vocabulary::encode(std::string_view text) const {
  const TokenIndex index(*this);
  std::vector<int32_t> classes;
  for_each_token(text, words, [&](std::string_view token) {
    const std::optional<int32_t> found = index.find(token);
    if (!found && !padded) fail("{} was not in the training text, so the model has no class for it", shown(token));
    classes.push_back(found.value_or(TokenIndex::unknown));
  });
  return classes;
}

std::string Vocabulary::decode(std::span<const int32_t> classes) const {
  std::string text;
  for (int32_t token : classes) {
    // A model may declare more classes than its text had tokens.
    const std::string piece = static_cast<size_t>(token) < tokens.size() ? tokens[token] : "\ufffd";
    text += words && !piece.empty() ? " " + piece : piece;
  }
  return text;
}

Vocabulary saved_vocabulary(const std::string& schema) {
  for (const auto& [name, field] : decode_schema(schema).fields) {
    if (field.vocabulary) return *field.vocabulary;
  }
  fail("these weights have no vocabulary, because they were not trained on text");
}

std::vector<std::string> saved_labels(const std::string& schema, const std::string& field) {
  return decode_schema(schema).fields[field].class_names();
}

}  // namespace nnc::data
