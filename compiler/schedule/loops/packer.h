// Copies a band of the factor that a product sweeps, so that each tile finds its terms side by side.
#pragma once

#include "compiler/schedule/arrange/sweep.h"
#include "compiler/schedule/loops/sites.h"

namespace nnc::schedule {

/// The copy holds the band's tiles one after another, and each tile's terms in the order that they are summed.
class Packer {
 public:
  /// `first` is where the band starts along the sweep's inner axis.
  Packer(const Plan& plan, const Kernel& kernel, const Sweep& sweep, Affine first, Operands& operands,
         loop::Builder& builder);

  /// Copies one term of one tile. Terms must come in order, since each spills over the next one's place.
  void copy(Tile term, const Stretch& tile);

  /// The factor at one of a tile's sites, in every lane.
  loop::Reg load(const Tile& tile, const Site& site);

 private:
  [[nodiscard]] loop::Address address(const Affine& tile_first, const Site& site) const;

  const Plan& plan_;
  const Kernel& kernel_;
  const Sweep& sweep_;
  Affine first_;
  Operands& operands_;
  loop::Builder& builder_;
};

}  // namespace nnc::schedule
