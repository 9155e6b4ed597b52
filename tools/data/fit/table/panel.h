// Refuses a table of several series that nothing has told apart.
#pragma once

#include "tools/data/fit/table/timeline.h"

namespace nnc::data {

/// Throws `Error` if times repeat, and other columns tell those rows apart as an id would.
void check_no_id_among_ties(const Table& table, const Timeline& timeline);

/// Throws `Error` if times repeat in a file that is out of order, so that nothing says which row comes first.
void check_ties_have_an_order(const Table& table, const Timeline& timeline);

/// Throws `Error` if a column of names or whole numbers cuts the file into blocks that each hold more than `span` rows.
void check_no_blocks(const Loading& loading, const Table& table, int64_t span);

/// Throws `Error` if the names in a column take turns, and the target follows each name and not the row before.
void check_none_take_turns(const Loading& loading, const Table& table, const Timeline& timeline);

}  // namespace nnc::data
