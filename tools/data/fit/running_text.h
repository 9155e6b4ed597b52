// Cuts running text into windows, for a model that predicts the next token.
#pragma once

#include "tools/data/fit/loading.h"

namespace nnc::data {

/// The input that running text would fill; null unless every needed target has the same classes as that input.
const Declaration* next_token_input(const Loading& loading);

Examples running_text_examples(Loading& loading, std::string_view text, const std::string& source);

}  // namespace nnc::data
