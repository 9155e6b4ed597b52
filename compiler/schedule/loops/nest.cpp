#include "compiler/schedule/loops/nest.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "compiler/schedule/arrange/tile_search.h"
#include "compiler/schedule/cost.h"
#include "compiler/schedule/loops/packer.h"
#include "compiler/schedule/loops/prefetch.h"
#include "compiler/schedule/loops/shuffles.h"
#include "compiler/schedule/loops/sites.h"

namespace nnc::schedule {
namespace {

using loop::Intrinsic;
using loop::Reg;
using op::Elementwise;
using Regs = std::vector<Reg>;

// A float32 sum of more terms than this loses its sixth digit, so it is taken in float64. Products are not.
constexpr int64_t terms_in_float = 64;

Elementwise combiner(op::Reduction kind) {
  return kind == op::Reduction::Sum   ? Elementwise::Add
         : kind == op::Reduction::Max ? Elementwise::Max
                                      : Elementwise::Min;
}

double identity(op::Reduction kind, loop::Element element) {
  using Int = std::numeric_limits<int32_t>;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (kind == op::Reduction::Sum) return 0;
  if (kind == op::Reduction::Max) return element == loop::Element::I32 ? Int::min() : -infinity;
  return element == loop::Element::I32 ? Int::max() : infinity;
}

class NestBuilder {
 public:
  NestBuilder(const Plan& plan, const ScheduledKernel& kernel, const Split& split, const Parameters& parameters)
      : plan_(plan),
        kernel_(kernel),
        split_(split_axis(split)),
        piece_(Affine::of(static_cast<Var>(parameters.integers.size()))),
        builder_(static_cast<int>(parameters.pointers.size()) + (parameters.has_workspace ? 1 : 0),
                 static_cast<int>(parameters.integers.size()) + (split_ ? 1 : 0)),
        operands_(plan, kernel, parameters, builder_) {}

  loop::Function build() && {
    walk_parallel({});
    return std::move(builder_).finish();
  }

 private:
  using Visit = std::function<Regs(const Stretch&, Regs)>;

  /// Which part this is, of how many. An axis has a part for each piece that shares it, each cut into panels.
  [[nodiscard]] std::pair<Affine, int64_t> share_of(const Axis& axis) const {
    const int64_t panels = panels_ && axis.var == panels_->inner.var ? panels_->count : 1;
    const bool is_split = axis.var == split_;
    return {(is_split ? piece_ * panels : 0) + (panels > 1 ? panel_ : 0), (is_split ? plan_.pieces : 1) * panels};
  }

  /// A loop over an axis's whole tiles, then its last partial one. Accumulators pass through.
  Regs walk(const Axis& axis, Regs accumulators, const Visit& visit) {
    const int unroll = kernel_.unroll(axis.var);
    const int step = steps_by_vectors(kernel_, kernel_.lanes, axis.var) ? plan_.width() : 1;
    const bool masks = step > 1 && (axis.reduced || kernel_.transposes() || operands_.needs_mask(axis.var));
    const int64_t extent = masks ? axis.extent : round_up(axis.extent, step);
    const int64_t size = int64_t{unroll} * step;
    const int64_t whole = extent / size;

    const auto [part, parts] = share_of(axis);
    const Affine begin = share_start(builder_, part, parts, whole);
    const Affine end = share_start(builder_, part + 1, parts, whole);
    accumulators = builder_.fold(begin, end, std::move(accumulators), [&](const Affine& tile, Regs sums) {
      return visit({axis.var, tile * size, unroll, step, step}, std::move(sums));
    });

    const int64_t rest = extent % size;
    if (rest == 0) return accumulators;
    const Stretch last{axis.var, whole * size, static_cast<int>(ceil_div(rest, step)), step,
                       static_cast<int>((rest - 1) % step + 1)};
    return builder_.fold(parts - 1, part + 1, std::move(accumulators),
                         [&](const Affine&, Regs sums) { return visit(last, std::move(sums)); });
  }

  void walk_parallel(Tile tile) {
    if (tile.size() == kernel_.axes.size() || kernel_.axes[tile.size()].reduced) return compute(tile);
    const Axis& axis = kernel_.axes[tile.size()];
    const bool holds_panels = panels_ && axis.var == panels_->outer.var;
    builder_.loop(0, holds_panels ? panels_->count : 1, [&](const Affine& panel) {
      if (holds_panels) start_panel(panel, tile);
      walk(axis, {}, [&](const Stretch& stretch, Regs none) {
        walk_parallel(with(tile, stretch));
        return none;
      });
    });
  }

  void start_panel(const Affine& panel, const Tile& outside) {
    panel_ = panel;
    if (!panels_->packed) return;
    const Axis& inner = panels_->inner;
    const auto [part, parts] = share_of(inner);
    const int unroll = kernel_.unroll(inner.var);
    const Affine first = share_start(builder_, part, parts, inner.extent / unroll) * unroll;
    packer_.emplace(plan_, kernel_, first, operands_, builder_);
    pack(outside, outside.size() + 2);
  }

  /// The terms are the outer loops, so that the factor is read along its rows.
  void pack(const Tile& term, size_t next) {
    if (next < kernel_.axes.size()) {
      const Axis& axis = kernel_.axes[next];
      return builder_.loop(0, axis.extent, [&](const Affine& index) { pack(with(term, {axis.var, index}), next + 1); });
    }
    walk(panels_->inner, {}, [&](const Stretch& tile, Regs none) {
      packer_->copy(term, tile);
      return none;
    });
  }

  static Tile with(Tile tile, const Stretch& stretch) {
    tile.push_back(stretch);
    return tile;
  }

  [[nodiscard]] std::vector<Site> sites_of(const Tile& tile, std::optional<Var> lane) const {
    return schedule::sites_of(plan_, tile, lane);
  }

  void compute(Tile tile) {
    if (!kernel_.reduction) prefetcher_.before_rows(tile);
    if (kernel_.transposes()) return transpose(tile);
    if (!kernel_.reduction) return finish_sites(tile, {});
    // The shorter side changes fastest, so it is the one whose operands stay in registers.
    std::ranges::stable_sort(tile, std::greater{}, &Stretch::count);
    const Regs totals = reduce(tile);
    if (kernel_.lanes.term != kernel_.lanes.out) return finish_across_lanes(tile, totals);
    finish(tile, totals);
  }

  [[nodiscard]] int64_t terms() const {
    int64_t terms = 1;
    for (const Axis& axis : kernel_.axes)
      if (axis.reduced) terms *= axis.var == kernel_.lanes.term ? ceil_div(axis.extent, plan_.width()) : axis.extent;
    return terms;
  }

  [[nodiscard]] loop::Type total_type(int lanes) const {
    return operands_.type_of(kernel_.is_product() ? DType::Float : kernel_.exprs[kernel_.reduction->factors[0]].dtype,
                             lanes);
  }

  [[nodiscard]] loop::Type accumulator_type() const {
    loop::Type type = total_type(kernel_.lanes.term ? plan_.width() : 1);
    if (type.element == loop::Element::F32 && !kernel_.is_product() && kernel_.reduction->kind == op::Reduction::Sum &&
        terms() > terms_in_float * kernel_.ways)
      type.element = loop::Element::F64;
    return type;
  }

  Reg converted(Reg value, loop::Element element) {
    const loop::Type type = builder_.type(value);
    return type.element == element ? value : builder_.value({element, type.lanes}, Intrinsic::Convert, {value});
  }

  /// One accumulator for each point of the tile.
  Regs reduce(const Tile& tile) {
    const loop::Type type = accumulator_type();
    const size_t points = sites_of(tile, std::nullopt).size();
    const Reg start = builder_.constant(type, identity(kernel_.reduction->kind, type.element));
    Regs sums = walk_reduced(tile, {}, Regs(points * kernel_.ways, start));
    for (size_t ways = kernel_.ways; ways > 1; ways = (ways + 1) / 2)
      for (size_t sum = 0; sum < ways / 2 * points; ++sum)
        sums[sum] =
            builder_.value(type, combiner(kernel_.reduction->kind), {sums[sum], sums[sum + (ways + 1) / 2 * points]});
    sums.resize(points);
    return sums;
  }

  Regs walk_reduced(const Tile& tile, const Tile& terms, Regs sums) {
    const size_t next = tile.size() + terms.size();
    if (next == kernel_.axes.size()) return add_terms(tile, terms, std::move(sums));
    const Axis& axis = kernel_.axes[next];
    const auto walk_part = [&](const Affine& first, int64_t extent, Regs before) {
      return walk({axis.var, extent, true}, std::move(before), [&](Stretch stretch, Regs so_far) {
        stretch.first += first;
        return walk_reduced(tile, with(terms, stretch), std::move(so_far));
      });
    };
    const int64_t chunk = next + 1 == kernel_.axes.size() ? prefetcher_.chunk() : 0;
    const int64_t chunks = chunk > 0 ? axis.extent / chunk : 0;
    sums = builder_.fold(0, chunks, std::move(sums), [&](const Affine& index, Regs before) {
      prefetcher_.before_chunk(tile, terms, index);
      return walk_part(index * chunk, chunk, std::move(before));
    });
    return walk_part(chunks * chunk, axis.extent - chunks * chunk, std::move(sums));
  }

  Regs add_terms(const Tile& tile, Tile terms, Regs sums) {
    terms.insert(terms.end(), tile.begin(), tile.end());
    size_t next = 0;
    for (const Site& site : sites_of(terms, kernel_.lanes.term)) {
      Reg& sum = sums[next++ % sums.size()];
      sum = accumulate(sum, tile, site);
    }
    return sums;
  }

  Reg accumulate(Reg sum, const Tile& tile, const Site& site) {
    const Reduction& reduction = *kernel_.reduction;
    const loop::Type type = builder_.type(sum);
    Regs factors;
    for (ExprId factor : reduction.factors) {
      const Reg value =
          packer_ && factor == panels_->packed ? packer_->load(tile, site) : operands_.evaluate(factor, site);
      const bool has_rubbish = site.valid < site.width && kernel_.find_axis(*site.lane)->reduced;
      factors.push_back(has_rubbish ? masked(value, site.valid) : value);
    }
    if (!kernel_.is_product())
      return builder_.value(type, combiner(reduction.kind), {converted(factors[0], type.element), sum});
    const bool is_packed = builder_.type(factors[0]).element == loop::Element::I32;
    return builder_.value(type, is_packed ? Intrinsic::DotBf16 : Intrinsic::MulAdd, {factors[0], factors[1], sum});
  }

  Reg masked(Reg value, int valid) {
    const loop::Type type = builder_.type(value);
    std::vector<int> lanes(type.lanes);
    for (int lane = 0; lane < type.lanes; ++lane) lanes[lane] = lane < valid ? lane : type.lanes + lane;
    return builder_.shuffle(value, builder_.constant(type, identity(kernel_.reduction->kind, type.element)),
                            std::move(lanes));
  }

  void finish_sites(const Tile& tile, std::span<const Reg> totals) {
    const std::vector<Site> sites = sites_of(tile, kernel_.lanes.out);
    for (size_t first = 0, count = 0; first < sites.size(); first += count) {
      count = std::bit_floor(std::min<size_t>(sites.size() - first, kernel_.side_by_side));
      operands_.finish(std::span(sites).subspan(first, count), totals.empty() ? totals : totals.subspan(first, count));
    }
  }

  void finish(Tile tile, Regs totals) {
    for (Reg& total : totals) total = converted(total, total_type(1).element);
    const Stretch rows = tile.empty() ? Stretch{} : tile[0];
    const int columns = static_cast<int>(totals.size()) / rows.count;
    const int rows_at_once = std::gcd(rows.count, std::max(1, kernel_.side_by_side / columns));
    if (rows_at_once == rows.count || rows.valid < rows.step ||
        epilogue_cycles(plan_.machine, kernel_) * static_cast<double>(totals.size()) <=
            plan_.machine.tiles.unrolled_epilogue)
      return finish_sites(tile, totals);

    const loop::Type type = builder_.type(totals[0]);
    const Storage storage = plan_.buffers.storage_of(type.element == loop::Element::I32 ? DType::Int : DType::Float);
    const int64_t bytes = int64_t{type.lanes} * byte_size(storage);
    const auto slot = [&](const Affine& point) {
      return loop::Address{
          .bytes = point * bytes, .lane_bytes = byte_size(storage), .storage = storage, .valid_lanes = type.lanes};
    };
    builder_.reserve_scratch(std::ssize(totals) * bytes);
    for (int64_t point = 0; point < std::ssize(totals); ++point)
      builder_.effect(loop::Store{slot(point)}, {totals[point]});

    builder_.loop(0, rows.count / rows_at_once, [&](const Affine& pass) {
      const Affine row = pass * rows_at_once;
      tile[0] = {rows.var, rows.first + row * rows.step, rows_at_once, rows.step, rows.step};
      Regs reloaded(static_cast<size_t>(rows_at_once) * columns);
      for (int point = 0; point < std::ssize(reloaded); ++point)
        reloaded[point] = builder_.value(type, loop::Load{slot(row * columns + point)});
      finish_sites(tile, reloaded);
    });
  }

  /// Each row of accumulators becomes one short vector of totals.
  void finish_across_lanes(Tile tile, const Regs& sums) {
    const bool columns_are_outer = !tile.empty() && tile[0].var == kernel_.lanes.out;
    const int columns = kernel_.lanes.out ? std::exchange(stretch_of(tile, *kernel_.lanes.out).count, 1) : 1;
    const std::vector<Site> rows = sites_of(tile, std::nullopt);
    for (size_t row = 0; row < rows.size(); ++row) {
      Regs own(columns);
      for (size_t column = 0; column < own.size(); ++column)
        own[column] = sums[columns_are_outer ? column * rows.size() + row : row * columns + column];
      const Reg totals = reduce_lanes(builder_, std::move(own), combiner(kernel_.reduction->kind));
      const Site site{rows[row].at, kernel_.lanes.out, builder_.type(totals).lanes, columns};
      operands_.finish({&site, 1}, std::array{converted(totals, total_type(1).element)});
    }
  }

  void transpose(const Tile& tile) {
    const auto block_rows = [&](Var lane, Var across) {
      Tile rows = tile;
      Stretch& stretch = stretch_of(rows, across);
      stretch = {across, stretch.first, stretch.valid};
      return sites_of(rows, lane);
    };
    const Store& store = kernel_.stores[0];
    Regs rows;
    for (const Site& site : block_rows(*kernel_.lanes.term, *kernel_.lanes.out))
      rows.push_back(operands_.evaluate(store.value, site));
    const Regs columns = transpose_block(builder_, std::move(rows));
    auto column = columns.begin();
    for (const Site& site : block_rows(*kernel_.lanes.out, *kernel_.lanes.term))
      operands_.store(store, *column++, site);
  }

  const Plan& plan_;
  const ScheduledKernel& kernel_;
  std::optional<Var> split_;
  Affine piece_;
  loop::Builder builder_;
  Operands operands_;
  const std::optional<Panels>& panels_ = kernel_.panels;
  Affine panel_;
  std::optional<Packer> packer_;
  Prefetcher prefetcher_{plan_, kernel_, operands_, builder_};
};

}  // namespace

Affine share_start(loop::Builder& builder, const Affine& part, int64_t parts, int64_t count) {
  return builder.divide(part * count + (parts - 1), parts);
}

loop::Function to_function(const Plan& plan, const ScheduledKernel& kernel, const Split& split,
                           const Parameters& parameters) {
  return NestBuilder(plan, kernel, split, parameters).build();
}

}  // namespace nnc::schedule
