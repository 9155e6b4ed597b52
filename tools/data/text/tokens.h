// Cutting text into characters or words, and numbering them.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "tools/data/text/text_map.h"
#include "tools/data/text/vocabulary.h"

namespace nnc::data {

/// A word is a run of letters and digits, in lower case, or one other visible character. Any line end is `\n`.
void for_each_token(std::string_view text, bool words, const std::function<void(std::string_view)>& function);

class TokenCounts {
 public:
  void add(std::string_view token, int64_t count = 1);

  /// The tokens in sorted order, without words that were seen once.
  /// If `padded`, only the commonest that fit into `classes` are kept.
  [[nodiscard]] Vocabulary vocabulary(bool words, bool padded, std::optional<int64_t> classes) const;

 private:
  TextMap<int64_t> counts_;
};

class TokenIndex {
 public:
  static constexpr int32_t unknown = 1;

  explicit TokenIndex(const Vocabulary& vocabulary);
  [[nodiscard]] std::optional<int32_t> find(std::string_view token) const;

 private:
  TextMap<int32_t> classes_;
};

}  // namespace nnc::data
