// Text for people: results on standard output, notes on standard error, numbers and tables.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "tools/nnc/commands.h"

namespace nnc::cli {

/// Writes to standard output at once. Throws `Error` if that fails, unless only because nobody is reading.
void print(std::string_view text);

/// The same in two steps, for work that must go on even if its log cannot be written.
void try_to_print(std::string_view text);
void require_printed();

/// Puts /dev/null in the place of a standard stream that is closed, or the next file to be opened would get its text.
void reserve_standard_streams();

/// A line on standard error, unless `--quiet`.
void note(const Arguments& arguments, std::string_view text);

bool is_terminal(std::FILE* stream);
bool has_colour(std::FILE* stream);

/// For standard output.
std::string bold(const std::string& text);

std::string grouped(int64_t count);                                          // 1,234,567
std::string counted(int64_t count, std::string_view noun);                   // 1 step, 2,000 steps
std::string figure(double value);                                            // four significant digits
std::string scaled(double value);                                            // 1.23 M
std::string duration(double seconds);                                        // 0.25 s, 3 min 20 s
std::string listed(const std::vector<std::string>& names, size_t most = 8);  // `a`, `b` and 7 more

/// The first row is the heading. `alignment` has `<` or `>` for each column; its last serves any more.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace nnc::cli
