// The names under which a compiled program exports what its caller fills in before a run.
#pragma once

#include <string>

namespace nnc::caller {

inline const std::string rows = "run:rows";    // which row of the data each example is
inline const std::string count = "run:count";  // how many examples are real

/// How many real examples all ranks have, if there are others.
inline const std::string whole_count = "run:whole_count";

/// The `Position` of the first example, if anything is drawn.
inline const std::string first_place = "run:first_place";

/// The kernel that the first piece is in, counted from 1, or 0 outside its phases. A profiler samples it.
inline const std::string activity = "run:activity";

inline std::string counter(const std::string& name) { return "counter:" + name; }

/// A pointer to the field's row 0.
inline std::string field(const std::string& name) { return "field:" + name; }

}  // namespace nnc::caller
