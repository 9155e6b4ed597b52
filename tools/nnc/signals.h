// What signals do to the program.
#pragma once

namespace nnc::cli {

/// An interruption ends the program with status 130. A closed pipe or a size limit is just a failed write,
/// and a mapped file that shrinks is a fault with status 1.
void handle_signals();

/// From now on an interruption only makes `interrupted` true, so that work can be saved first.
void defer_interruptions();
bool interrupted();

/// For a command whose only work is its output: when nobody reads that any more, it is done.
void end_with_the_pipe();

}  // namespace nnc::cli
