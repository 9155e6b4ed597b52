// Copies a panel of the factor that a product reads again and again, so that each tile finds its terms side by side.
#pragma once

#include "compiler/schedule/loops/sites.h"

namespace nnc::schedule {

/// The copy holds the panel's tiles one after another, and each tile's terms in the order that they are summed.
class Packer {
 public:
  /// `first` is where the panel starts along the inner axis.
  Packer(const Plan& plan, const ScheduledKernel& kernel, Affine first, Operands& operands, loop::Builder& builder);

  /// Copies one term of one tile. Terms must come in order, since each spills over the next one's place.
  void copy(Tile term, const Stretch& tile);

  /// The factor at one of a tile's sites, in every lane.
  loop::Reg load(const Tile& tile, const Site& site);

 private:
  [[nodiscard]] loop::Address address(const Affine& tile_first, const Site& site) const;

  const Plan& plan_;
  const ScheduledKernel& kernel_;
  const Panels& panels_;
  Affine first_;
  Operands& operands_;
  loop::Builder& builder_;
};

}  // namespace nnc::schedule
