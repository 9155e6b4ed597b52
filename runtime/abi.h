// The descriptor that generated object code exports. Its structs are plain C, and the code generator writes them out
// byte for byte, so the JIT and the cache need nothing but the object.
#pragma once

#include <cstdint>

namespace nnc::runtime {

constexpr int64_t abi_version = 2;
constexpr const char* descriptor_symbol = "nnc_program";

/// The language's eight, and two for the batch.
constexpr int max_rank = 10;

enum class Element : int32_t { F32, F64, I32, Pointer };

/// Something in the arena that the caller reads or writes.
struct TensorInfo {
  int64_t name;    // an offset into `Descriptor::names`
  int64_t offset;  // bytes into the arena
  Element element;
  int32_t rank;
  int64_t shape[max_rank];    // a per-example tensor starts with two axes for the batch, which may hold padding
  int64_t strides[max_rank];  // in elements
};

/// One piece of one phase. It never waits: the caller finishes all pieces of a phase before it starts the next.
using Phase = void (*)(void* arena, int64_t piece);

/// Floats in the arena that hold one rank's share of sums over the batch. The caller adds up the ranks' shares in
/// place, at some time after it has run `ready` phases and before it runs more than `needed`.
struct Exchange {
  int64_t offset;
  int64_t bytes;
  int64_t width;  // of one float
  int64_t ready;
  int64_t needed;
};

struct Descriptor {
  int64_t version;
  int64_t arena_bytes;
  int64_t pieces;
  int64_t phase_count;
  int64_t tensor_count;
  int64_t exchange_count;
  const Phase* phases;
  const TensorInfo* tensors;
  const Exchange* exchanges;
  const char* names;
};

}  // namespace nnc::runtime
