#include "tools/data/text/vocabulary.h"

#include "ir/diagnostic.h"
#include "tools/data/text/tokens.h"
#include "tools/data/text/wording.h"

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

}  // namespace nnc::data
