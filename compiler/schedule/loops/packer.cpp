#include "compiler/schedule/loops/packer.h"

#include <bit>

#include "compiler/schedule/arrange/panels.h"

namespace nnc::schedule {

Packer::Packer(const Plan& plan, const ScheduledKernel& kernel, Affine first, Operands& operands,
               loop::Builder& builder)
    : plan_(plan),
      kernel_(kernel),
      panels_(*kernel.panels),
      first_(std::move(first)),
      operands_(operands),
      builder_(builder) {}

void Packer::copy(Tile term, const Stretch& tile) {
  term.push_back({tile.var, tile.first});
  Site site = sites_of(plan_, term, tile.var).front();
  site.width = site.valid = static_cast<int>(std::bit_ceil(static_cast<unsigned>(tile.count)));
  builder_.effect(loop::Store{address(tile.first, site)}, {operands_.evaluate(*panels_.packed, site)});
}

loop::Reg Packer::load(const Tile& tile, const Site& site) {
  const Affine& first = stretch_of(tile, panels_.inner.var).first;
  return builder_.value(operands_.type_of(DType::Float, site.width), loop::Load{address(first, site)});
}

loop::Address Packer::address(const Affine& tile_first, const Site& site) const {
  const Axis& inner = panels_.inner;
  Affine term;
  for (const Axis& axis : kernel_.axes)
    if (axis.reduced) term = term * axis.extent + site.at.at(axis.var);
  const Affine within = term * kernel_.unroll(inner.var) + site.at.at(inner.var) + tile_first * -1;
  const Storage storage = plan_.buffers.storage_of(DType::Float);
  return {.pointer = operands_.workspace(),
          .bytes = ((tile_first + first_ * -1) * packed_terms(kernel_) + within) * byte_size(storage),
          .lane_bytes = site.lane == inner.var ? byte_size(storage) : 0,
          .storage = storage,
          .valid_lanes = site.width};
}

}  // namespace nnc::schedule
