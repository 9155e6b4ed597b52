// Which elements of its buffer a use reaches, in all the passes of its loops.
#pragma once

#include "compiler/schedule/verify/rules.h"

namespace nnc::schedule::rules {

/// Both ends are included.
struct Range {
  int64_t low = 0;
  int64_t high = 0;
};

/// How many values a variable takes round a run, or 0 if it is no axis or loop of it.
int64_t extent_of(const Run& run, Var var);

/// The least and the greatest index in one dimension. A computed row is known by how it is clamped.
Range hull(const Use& use, int dim);

/// It may err towards true, but not for the parts of a concatenation, however they are reshaped and strided.
bool share_an_element(const Use& first, const Use& second);

/// How many elements a store reaches, or nothing if two of its points may meet at one.
std::optional<int64_t> distinct_elements(const Use& store);

/// Visits each store with every other use that may share an element with it. Many parts of one buffer take no
/// quadratic time.
void for_each_pair(std::span<const Use> uses, const std::function<void(const Use& store, const Use& other)>& visit);

}  // namespace nnc::schedule::rules
