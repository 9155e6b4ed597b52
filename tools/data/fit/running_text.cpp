#include "tools/data/fit/running_text.h"

#include <algorithm>

#include "tools/data/text/tokens.h"
#include "tools/data/text/wording.h"

namespace nnc::data {
namespace {

bool same_size(const frontend::Size& a, const frontend::Size& b) { return a.value == b.value && a.open == b.open; }

/// The window moved on by one, or just the token after it.
bool follows(const Declaration& target, const Declaration& input) {
  return target.is_target && target.classes && same_size(*target.classes, *input.classes) &&
         (elements_of(target) == 1 || (target.shape.size() == 1 && same_size(target.shape[0], input.shape[0])));
}

struct Windows {
  int64_t length = 0;  // of the input
  int64_t span = 0;    // of the input and its target
  int64_t stride = 0;
};

Vocabulary learn_vocabulary(std::string_view text, int64_t token_count, bool words, std::optional<int64_t> classes) {
  TokenCounts counts;
  int64_t position = 0;
  for_each_token(text, words, [&](std::string_view token) {
    if (position++ < token_count) counts.add(token);
  });
  // New text always has new words, so they need the class for unknown ones.
  return counts.vocabulary(words, /*padded=*/words, classes);
}

struct Encoded {
  Bytes classes;
  Storage storage = Storage::U8;
  std::vector<int64_t> unseen;  // the positions of tokens that have no class
  std::string first_unseen;
};

Encoded encode(std::string_view text, int64_t count, const Vocabulary& vocabulary, const std::string& source) {
  Encoded encoded{.storage = vocabulary.tokens.size() <= 256 ? Storage::U8 : Storage::I32};
  const Buffer buffer = allocate(static_cast<double>(count) * byte_size(encoded.storage), source);
  const TokenIndex index(vocabulary);
  int64_t position = 0;
  for_each_token(text, vocabulary.words, [&](std::string_view token) {
    const std::optional<int32_t> found = index.find(token);
    if (!found && !vocabulary.padded) {
      if (encoded.unseen.empty()) encoded.first_unseen = token;
      encoded.unseen.push_back(position);
    }
    const int32_t value = found.value_or(vocabulary.padded ? TokenIndex::unknown : 0);
    if (encoded.storage == Storage::U8) {
      buffer.as<uint8_t>()[position++] = static_cast<uint8_t>(value);
    } else {
      buffer.as<int32_t>()[position++] = value;
    }
  });
  encoded.classes = buffer.bytes();
  return encoded;
}

void skip_unseen(Loading& loading, Rows& rows, const Encoded& encoded, const Windows& windows,
                 const std::string& source) {
  const size_t skipped = std::erase_if(rows, [&](int64_t row) {
    auto next = std::lower_bound(encoded.unseen.begin(), encoded.unseen.end(), row * windows.stride);
    return next != encoded.unseen.end() && *next < row * windows.stride + windows.span;
  });
  if (skipped == 0) return;
  if (rows.empty() || loading.request.purpose == Purpose::Predict) {
    fail("{}: character {}, {}, was not in the training text", source, encoded.unseen[0] + 1,
         shown(encoded.first_unseen));
  }
  loading.note("Skipped {} with characters that the training text lacks, such as {}", counted(skipped, "window"),
               shown(encoded.first_unseen));
}

}  // namespace

const Declaration* next_token_input(const Loading& loading) {
  const std::vector<Declaration>& fields = loading.request.fields;
  auto input = std::find_if(fields.begin(), fields.end(), takes_text);
  if (input == fields.end()) return nullptr;
  for (const Declaration& field : fields) {
    if (&field != &*input && loading.needs(field) && !follows(field, *input)) return nullptr;
  }
  return &*input;
}

Examples running_text_examples(Loading& loading, std::string_view text, const std::string& source) {
  const Declaration& input = *next_token_input(loading);
  if (!elements_of(input)) {
    fail(input.span, "running text does not settle the length of a window; give it with --set {}=N",
         input.shape[0].open);
  }
  Windows windows{*elements_of(input), *elements_of(input), *elements_of(input)};
  std::vector<const Declaration*> targets;
  for (const Declaration& field : loading.request.fields) {
    if (!follows(field, input)) continue;
    if (elements_of(field) == 1) windows.stride = 1;  // or most tokens would never be a target
    if (loading.wants(field)) targets.push_back(&field);
  }
  if (!targets.empty()) ++windows.span;

  std::optional<Vocabulary> vocabulary = loading.schema_of(input).vocabulary;
  const bool words = vocabulary ? vocabulary->words : loading.request.table.words;
  const std::string_view unit = words ? "word" : "character";
  int64_t count = 0;
  for_each_token(text, words, [&](std::string_view) { ++count; });
  if (count < windows.span) fail("{} has {}, but one example needs {}", source, counted(count, unit), windows.span);

  Examples examples{{.rows = all_rows((count - windows.span) / windows.stride + 1, source)}};
  const size_t window_count = examples.set.rows.size();
  examples.valid_rows = loading.take_final_share(examples.set.rows);
  if (!vocabulary) {
    if (!loading.learns()) Loading::fail_untrained(source + " is text", "vocabulary");
    const int64_t trained = loading.share > 0 ? examples.set.rows.back() * windows.stride + windows.span : count;
    vocabulary = learn_vocabulary(text, trained, words, classes_of(input));
  }
  loading.settle(*input.classes, vocabulary->tokens.size());
  if (std::ssize(vocabulary->tokens) > *classes_of(input)) {
    fail(input.span, "{} needs {} for its {}s, more than {} has", source, counted(vocabulary->tokens.size(), "class"),
         unit, declared(input));
  }
  loading.schema_of(input).vocabulary = vocabulary;
  loading.note("{}: {} of {}, with a vocabulary of {}", source, counted(window_count, "window"), windows.length,
               counted(vocabulary->tokens.size(), unit));

  const Encoded encoded = encode(text, count, *vocabulary, source);
  skip_unseen(loading, examples.set.rows, encoded, windows, source);
  skip_unseen(loading, examples.valid_rows, encoded, windows, source);
  auto supply = [&](const Declaration& field, int64_t offset) {
    examples.set.fields[field.name] =
        field_data(encoded.classes.slice(offset * byte_size(encoded.storage)), encoded.storage, windows.stride);
  };
  supply(input, 0);
  for (const Declaration* target : targets) supply(*target, windows.span - *elements_of(*target));
  return examples;
}

}  // namespace nnc::data
