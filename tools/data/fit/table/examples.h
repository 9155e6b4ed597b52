// Makes examples of a table: one from each row, or one from each window of a series.
#pragma once

#include "tools/data/fit/loading.h"
#include "tools/data/table/records.h"

namespace nnc::data {

/// The dialect is found from the text unless it is given.
Examples table_examples(Loading& loading, const Bytes& text, const std::string& name,
                        std::optional<Dialect> dialect = std::nullopt);

}  // namespace nnc::data
