#include "compiler/frontend/syntax/suggest.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include <fmt/core.h>

namespace nnc::frontend {
namespace {

/// What other frameworks call things, where the spelling is no guide.
constexpr auto synonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"dim", "axis"},
    {"cat", "concat"},
    {"concatenate", "concat"},
    {"def", "fn"},
    {"class", "module"},
    {"var", "let"},
    {"Dense", "Linear"},
    {"BatchNorm1d", "BatchNorm"},
    {"BatchNorm2d", "BatchNorm"},
    {"mse_loss", "mse"},
    {"l1_loss", "mae"},
    {"huber_loss", "huber"},
    {"bce", "binary_cross_entropy"},
    {"binary_cross_entropy_with_logits", "binary_cross_entropy"},
    {"detach", "stop_gradient"},
    {"arange", "iota"},
    {"view", "reshape"},
    {"clip", "clamp"},
    {"rand", "uniform"},
    {"randn", "normal"},
    {"learning_rate", "lr"},
    {"batch_size", "batch"},
    {"is_causal", "causal"},
});

/// Insertions, deletions, replacements and swaps of neighbours. Case is free.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto same = [&](size_t i, size_t j) { return lower(a[i - 1]) == lower(b[j - 1]); };
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) best = std::min(best, cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string_view>& candidates) {
  constexpr size_t longest_typo = 64;
  if (typed.size() > longest_typo) return "";
  std::string_view nearest;
  size_t best = typed.size() / 3 + 1;
  for (const std::string_view candidate : candidates) {
    const bool synonym = std::find(synonyms.begin(), synonyms.end(), std::pair{typed, candidate}) != synonyms.end();
    if (!synonym && (candidate.size() > typed.size() + best || typed.size() > candidate.size() + best)) continue;
    const size_t distance = synonym ? 0 : edit_distance(typed, candidate);
    if (distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? "" : fmt::format("; did you mean `{}`?", nearest);
}

}  // namespace nnc::frontend
