#include <map>
#include <unordered_map>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/products/gemm.h"
#include "weft/backends/cpu/products/products.h"
#include "weft/backends/loops/op_nests.h"
#include "weft/backends/matrices.h"
#include "weft/ops/elementwise/binary_op.h"
#include "weft/ops/elementwise/cast_op.h"
#include "weft/ops/linalg/quantize_op.h"

namespace weft::detail::cpu {
namespace {

// Larger panels would not stay in cache from one use to the next.
constexpr int64_t max_packed_elements = 1 << 19;

Step product_step(const Schedule& schedule, Step step) {
  // Steps that have one op can share a prepared kernel.
  static const std::array<Op, 4> products{Product{{false, false}}, Product{{false, true}}, Product{{true, false}},
                                          Product{{true, true}}};
  const MatmulOptions options = transpositions_of(step.op);
  step.op = products[2 * options.transpose_x + options.transpose_y];
  step.entry = &schedule.table->at(step.op.name(), name, step.entry->key.dtype);
  step.inputs.resize(Product::input_count, none);
  return step;
}

bool is_product(const Step& step) { return step.when == Step::When::each_run && step.traits().cuts == product_cuts; }

/// A product whose only reader is an addition takes that addition's place.
class AdditionMerger {
 public:
  explicit AdditionMerger(Schedule& schedule)
      : schedule_(schedule), uses_(schedule.use_counts()), writer_(schedule.slots.size(), none) {}

  void run() {
    for (int64_t s = 0; s < std::ssize(schedule_.steps); ++s) {
      Step& step = schedule_.steps[s];
      if (is_addition(step)) merge(step);
      if (is_product(step) || step.op.get_if<ProductSum>() != nullptr) writer_[step.outputs[0]] = s;
    }
    std::erase_if(schedule_.steps, [](const Step& step) { return step.entry == nullptr; });
  }

 private:
  const Sizes& sizes(SlotId slot) const { return schedule_.slots[slot].array.sizes; }

  static bool is_addition(const Step& step) {
    return step.when == Step::When::each_run && scalar_op_of(step.op) == ScalarOp::add &&
           step.entry->key.backend == name && step.traits().nest != nullptr && step.op.get<Aligned>().axis == -1;
  }

  /// The product that makes a term of the addition, if nothing else needs it.
  Step* product_behind(const Step& addition, SlotId term) {
    const bool is_free = writer_[term] != none && uses_[term] == 1 && sizes(term) == sizes(addition.outputs[0]);
    return is_free ? &schedule_.steps[writer_[term]] : nullptr;
  }

  bool is_weight_gradient(const Step* step) const {
    if (step == nullptr || !is_product(*step)) return step != nullptr;
    const MatmulOptions options = transpositions_of(step->op);
    return step->inputs.size() == 2 && options.transpose_x && !options.transpose_y &&
           sizes(step->outputs[0]).size() == 2;
  }

  void merge(Step& addition) {
    SlotId early = addition.inputs[0], late = addition.inputs[1];
    if (writer_[early] > writer_[late]) std::swap(early, late);
    Step *first = product_behind(addition, early), *second = product_behind(addition, late);
    if (is_weight_gradient(first) && is_weight_gradient(second)) return join(*first, *second, addition);
    if (!absorb(second, early, addition)) absorb(first, late, addition);
  }

  void join(Step& first, Step& second, Step& addition) {
    // Appending the shorter list keeps a long chain linear in time.
    if (first.inputs.size() < second.inputs.size()) std::swap(first.inputs, second.inputs);
    first.inputs.insert(first.inputs.end(), second.inputs.begin(), second.inputs.end());
    const Op op = ProductSum{};
    addition = {op, &schedule_.table->at(op.name(), name, first.entry->key.dtype), std::move(first.inputs),
                addition.outputs, first.origin};
    first.entry = second.entry = nullptr;
  }

  bool absorb(Step* product, SlotId term, Step& addition) {
    if (product == nullptr || !is_product(*product)) return false;
    Step merged = product_step(schedule_, *product);
    const Sizes& result = sizes(addition.outputs[0]);
    const bool is_bias = sizes(term) == Sizes{result.back()};
    SlotId& input = merged.inputs[is_bias ? Product::bias : Product::addend];
    if (input != none || !(is_bias || sizes(term) == result)) return false;
    input = term;
    merged.outputs = addition.outputs;
    addition = std::move(merged);
    product->entry = nullptr;
    return true;
  }

  Schedule& schedule_;
  std::vector<int32_t> uses_;
  std::vector<int64_t> writer_;  // By slot, for products only.
};

/// Whether products can read what the step widens, which is a matrix that comes from outside the plan.
bool widens_weights(const Schedule& schedule, const Step& step) {
  const bool has_scales = step.op.get_if<Dequantize>() != nullptr;
  if (!has_scales && step.op.get_if<Cast>() == nullptr) return false;
  const Array& stored = schedule.slots[step.inputs[0]].array;
  const auto is_source = [&](SlotId input) { return schedule.slots[input].buffer != none; };
  return step.when == Step::When::each_run && !step.traits().is_users && step.entry->key.backend == name &&
         schedule.slots[step.outputs[0]].array.dtype == f32 && std::ranges::all_of(step.inputs, is_source) &&
         stored.sizes.size() == 2 && std::ranges::min(stored.sizes) > 1 && (has_scales || is_half(stored.dtype)) &&
         weight_loops(stored.dtype).widen != nullptr &&
         (!has_scales || stored.count() / schedule.slots[step.inputs[1]].array.count() % Weights::block_granule == 0);
}

void read_weights_as_stored(Schedule& schedule) {
  std::unordered_map<SlotId, Step*> wideners;
  for (Step& step : schedule.steps) {
    if (!is_product(step)) {
      if (step.traits().nest != nullptr && widens_weights(schedule, step)) wideners[step.outputs[0]] = &step;
    } else if (const auto found = wideners.find(step.inputs[Product::y]); found != wideners.end()) {
      step = product_step(schedule, std::move(step));
      step.inputs[Product::y] = found->second->inputs[0];
      if (found->second->inputs.size() > 1) step.inputs[Product::scales] = found->second->inputs[1];
    }
  }
  if (wideners.empty()) return;
  const std::vector<int32_t> uses = schedule.use_counts();
  std::erase_if(schedule.steps,
                [&](const Step& step) { return wideners.contains(step.outputs[0]) && uses[step.outputs[0]] == 0; });
}

/// Packs a right operand in a step of its own, if several products, or many rows, will read it.
class Packer {
 public:
  Packer(Schedule& schedule, const PlanOptions& options) : schedule_(schedule), options_(options) {}

  void run() {
    for (const Step& step : schedule_.steps) {
      if (Operand* operand = operand_of(step)) {
        ++operand->uses;
        operand->rows += array(step.outputs[0]).count() / array(step.outputs[0]).sizes.back();
      }
    }
    if (operands_.empty()) return;
    for (Step& step : schedule_.take_steps()) {
      Operand* operand = operand_of(step);
      if (operand != nullptr && repays(*operand, step.inputs[Product::y])) {
        if (operand->panels == none) operand->panels = pack(step);
        step = product_step(schedule_, std::move(step));
        step.inputs[Product::panels] = operand->panels;
      }
      schedule_.steps.push_back(std::move(step));
    }
  }

 private:
  struct Operand {
    int64_t uses = 0, rows = 0;
    SlotId panels = none;
  };

  const Array& array(SlotId slot) const { return schedule_.slots[slot].array; }

  Operand* operand_of(const Step& step) {
    if (!is_product(step)) return nullptr;
    const MatmulOptions options = transpositions_of(step.op);
    const Array& y = array(step.inputs[Product::y]);
    if (options.transpose_x || y.dtype != step.entry->key.dtype || y.sizes.size() != 2 || y.count() == 0 ||
        y.count() > max_packed_elements)
      return nullptr;
    return &operands_[{step.inputs[Product::y], options.transpose_y}];
  }

  bool repays(const Operand& operand, SlotId y) const {
    const int64_t rows = array(y).count() <= small_matrix ? least_tile_rows : 2 * least_tile_rows;
    if (operand.rows <= operand.uses * ThinProduct::max_rows && array(y).count() > small_matrix) return false;
    return operand.uses > 1 || operand.rows >= rows * options_.threads;
  }

  SlotId pack(const Step& product) {
    const SlotId y = product.inputs[Product::y];
    const bool transpose = transpositions_of(product.op).transpose_y;
    const DType dtype = array(y).dtype;
    const int64_t count = packed_count(dtype, array(y).sizes[transpose ? 1 : 0], array(y).sizes[transpose ? 0 : 1]);
    return append_packing(schedule_, options_, Pack{transpose}, y, count, product.origin);
  }

  Schedule& schedule_;
  const PlanOptions& options_;
  std::map<std::pair<SlotId, bool>, Operand> operands_;  // By slot, and whether it is transposed.
};

}  // namespace

SlotId append_packing(Schedule& schedule, const PlanOptions& options, const Op& op, SlotId source, int64_t count,
                      const Origin& origin) {
  const DType dtype = schedule.slots[source].array.dtype;
  const bool folds = options.optimizations.fold_constants && schedule.slots[source].constant;
  const SlotId packed = schedule.add_slot({.array = {dtype, {count}, {}, true}, .constant = folds});
  schedule.steps.push_back({op,
                            &schedule.table->at(op.name(), name, dtype),
                            {source},
                            {packed},
                            origin,
                            folds ? Step::When::at_planning : Step::When::each_run});
  return packed;
}

void regroup_products(Schedule& schedule, const PlanOptions& options) {
  AdditionMerger(schedule).run();
  read_weights_as_stored(schedule);
  Packer(schedule, options).run();
}

}  // namespace weft::detail::cpu
