#include "tools/data/text/tokens.h"

#include <utf8proc.h>

#include <algorithm>

#include "tools/data/text/unicode.h"

namespace nnc::data {
namespace {

/// Bytes that are not UTF-8 are most likely the accented letters of another encoding.
bool is_in_word(int32_t code) {
  if (code < 0) return true;
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

bool is_blank(int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CF;
}

bool is_apostrophe(int32_t code) { return code == '\'' || code == U'’'; }

void for_each_word(std::string_view text, const std::function<void(std::string_view)>& function) {
  std::string word;
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.bytes.size());
    if (character.code < 0) {
      word += character.bytes;
    } else if (is_in_word(character.code)) {
      utf8proc_uint8_t lower[4];
      word.append(lower, lower + utf8proc_encode_char(utf8proc_tolower(character.code), lower));
    } else if (is_apostrophe(character.code) && !word.empty() && !text.empty() &&
               is_in_word(first_character(text).code)) {
      word += '\'';
    } else {
      if (!word.empty()) function(word);
      word.clear();
      if (!is_blank(character.code)) function(character.bytes);
    }
  }
  if (!word.empty()) function(word);
}

void for_each_character(std::string_view text, const std::function<void(std::string_view)>& function) {
  while (!text.empty()) {
    const std::string_view character = first_character(text).bytes;
    text.remove_prefix(character.size());
    function(character);
  }
}

}  // namespace

void for_each_token(std::string_view text, bool words, const std::function<void(std::string_view)>& function) {
  while (!text.empty()) {
    const size_t end =
        std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    (words ? for_each_word : for_each_character)(composed(text.substr(0, end)), function);
    text.remove_prefix(end);
    if (text.empty()) break;
    text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    if (!words) function("\n");
  }
}

void TokenCounts::add(std::string_view token, int64_t count) {
  auto found = counts_.find(token);
  (found != counts_.end() ? found->second : counts_[std::string(token)]) += count;
}

Vocabulary TokenCounts::vocabulary(bool words, bool padded, std::optional<int64_t> classes) const {
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (const auto& [token, count] : counts_) {
    // Such a word teaches nothing, and may be a name or a secret. Without it, the unknown class gets trained.
    if (!words || count > 1) ranked.emplace_back(-count, token);
  }
  std::sort(ranked.begin(), ranked.end());
  if (padded && classes) ranked.resize(std::clamp<int64_t>(*classes - Vocabulary::reserved_classes, 0, ranked.size()));

  Vocabulary vocabulary{.words = words, .padded = padded};
  for (const auto& [count, token] : ranked) vocabulary.tokens.emplace_back(token);
  std::sort(vocabulary.tokens.begin(), vocabulary.tokens.end());
  if (padded) vocabulary.tokens.insert(vocabulary.tokens.begin(), {"", "<unknown>"});
  return vocabulary;
}

TokenIndex::TokenIndex(const Vocabulary& vocabulary) {
  for (size_t i = vocabulary.first_token(); i < vocabulary.tokens.size(); ++i) {
    classes_[vocabulary.tokens[i]] = static_cast<int32_t>(i);
  }
}

std::optional<int32_t> TokenIndex::find(std::string_view token) const {
  auto found = classes_.find(token);
  return found == classes_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace nnc::data
