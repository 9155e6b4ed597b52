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

/// The indices themselves, as ranges that ascend and do not touch.
std::vector<Range> indices(const Use& use, int dim);

bool share_an_element(const Use& first, const Use& second);

/// Visits each store with every other use that may share an element with it. Many parts of one buffer take no
/// quadratic time.
void for_each_pair(std::span<const Use> uses, const std::function<void(const Use& store, const Use& other)>& visit);

/// Whether the uses together reach every element.
bool cover(std::span<const Use* const> uses, const Shape& shape);

}  // namespace nnc::schedule::rules
