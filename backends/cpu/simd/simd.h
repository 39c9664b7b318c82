// Inner loops on float32 and float64. Each is compiled for several instruction sets, and the best is chosen at run
// time.
#pragma once

#include <array>

#include "weft/backends/cpu/kernels/strided_copy.h"
#include "weft/backends/loops/arithmetic.h"
#include "weft/core/tensor/dtype.h"

namespace weft::detail::cpu {

const char* instruction_set();
/// The same, as one of Highway's bits.
int64_t highway_target();
/// Heeds the environment variable WEFT_MAX_ISA. It must come before any loop is chosen.
void limit_instruction_set();

struct VectorMoves {
  /// The target's rows are contiguous, and the source's are contiguous or one repeated element.
  PlaneCopy copy_rows;
  /// The target's rows and the source's columns are contiguous.
  PlaneCopy transpose;
  /// Adds contiguous rows to contiguous rows, or each to one element. `excess` is that of `add_to`.
  void (*add_rows)(std::byte* to, std::byte* excess, const std::byte* from, const Plane& plane);
  /// The sum of the squares of contiguous elements, to a few digits.
  double (*energy)(const std::byte* from, int64_t count);
};
const VectorMoves& vector_moves(DType dtype);

inline void add_elements(DType dtype, std::byte* to, const std::byte* from, int64_t count,
                         std::byte* excess = nullptr) {
  vector_moves(dtype).add_rows(to, excess, from, {1, count, 0, 1, 0, 1});
}

/// c = a * b for one panel of columns, where a(i, k) is at `a_rows[i] + a_depths[k]`. Offsets count elements.
struct PanelProduct {
  const std::byte* a;
  const int64_t* a_rows;
  const int64_t* a_depths;
  const std::byte* b;  ///< Its rows can be read up to a whole number of vectors.
  int64_t b_stride;
  std::byte* c;
  const int64_t* c_rows;
  const std::byte* bias;    ///< Optional: one number to add for each column.
  const std::byte* addend;  ///< Optional: a matrix to add, which is laid out like c and may be c.
  int64_t rows, depth, columns;
  const std::byte* next_b = nullptr;  ///< Optional: the packed panel that comes next, to fetch meanwhile.
};

/// A product's operand as it is stored. Each block of int8 has a float32 scale.
struct Weights {
  static constexpr int64_t block_granule = 32;

  const std::byte* elements;
  const float* scales = nullptr;
  int64_t block = 0;
};

/// c = a * b for a few rows, which reads b once, where it lies. The rows of a and c are contiguous.
struct ThinProduct {
  static constexpr int64_t max_rows = 4;

  const std::byte* a;
  Weights b;
  std::byte* c;
  const std::byte *bias, *addend;  ///< As in a PanelProduct.
  int64_t rows, depth, columns;
  int64_t a_stride, b_offset, b_stride, c_stride;
};

struct VectorProduct {
  int64_t lanes;
  int64_t panel_width;  ///< The most columns that `multiply` takes.
  void (*multiply)(const PanelProduct& product);
  /// Column j takes its a from j elements further on.
  void (*multiply_by_columns)(const PanelProduct& product);
};
/// An element of int32 stands for a pair of int16, and the product of two is that of their pairs, added up.
const VectorProduct& vector_product(DType dtype);

/// What reads the weights of one dtype. Those that are narrower than float32 give that.
struct WeightLoops {
  /// For a b whose columns, or whose rows, are contiguous.
  void (*multiply_columns)(const ThinProduct& product);
  void (*multiply_rows)(const ThinProduct& product);
  /// Copies contiguous rows, from an offset that is a whole number of vectors.
  void (*widen)(std::byte* to, const Weights& from, int64_t offset, const Plane& plane);
};

/// They are null if this CPU has none.
WeightLoops weight_loops(DType stored);

/// Contiguous rows of an op's arguments, in the op's order.
struct RowBlock {
  int64_t rows, length;
  double epsilon;
  std::array<const std::byte*, 3> inputs{};
  std::array<std::byte*, 3> outputs{};

  template <class T>
  const T* input(size_t position) const {
    return reinterpret_cast<const T*>(inputs[position]);
  }
  template <class T>
  T* output(size_t position) const {
    return reinterpret_cast<T*>(outputs[position]);
  }
};

/// The scores of some queries. Their rows have room for whole vectors.
struct ScoreBlock {
  struct Mask {
    const std::byte* data = nullptr;
    bool is_bool = false;
    int64_t row = 0, column = 0;
  };
  std::byte* scores;
  int64_t rows, length, stride;
  int64_t seen;  ///< How many keys the first query sees. Each further one sees one more, up to `length`.
  double scale;
  Mask mask{};
};

struct VectorRows {
  using Function = void (*)(const RowBlock& block);

  Function softmax, log_softmax, softmax_grad, log_softmax_grad, layer_norm, layer_norm_grad;
  /// Turns scores into weights.
  void (*attend)(const ScoreBlock& block);
  /// Turns the gradient of those weights, which is laid out like them, into that of the scores.
  void (*attend_grad)(const ScoreBlock& block, std::byte* gradient);
};
const VectorRows& vector_rows(DType dtype);

/// Where a window meets the image along one axis. Offsets count elements.
struct WindowSpan {
  int64_t offset, count, step;
  int64_t divisor;  ///< This axis's share of what a mean divides by.
};

/// The windows of one channels-last image.
struct ImageWindows {
  std::vector<WindowSpan> rows, columns;
  int64_t channels;
  bool partition;  ///< Each pixel lies in exactly one window.
};

/// `x` decides which element of each window counts. A gradient is added to what `to` holds, unless the windows are a
/// partition. `excess` is that of `add_to`.
using ImagePooling = void (*)(const ImageWindows& windows, const std::byte* x, const std::byte* from, std::byte* to,
                              std::byte* excess);

struct VectorPooling {
  ImagePooling max, max_select, max_grad, mean, mean_grad;
};
const VectorPooling& vector_pooling(DType dtype);

/// A square of pixels with contiguous channels. Offsets count elements. A square of 2 x 2 that the image's edge cuts
/// off has a step of 0.
struct Patch {
  int64_t offset, down, across;
};

/// Patches that are listed, or evenly spaced.
struct PatchLayout {
  const Patch* list = nullptr;
  int64_t down = 0, across = 0, next = 0;

  Patch operator[](int64_t i) const { return list != nullptr ? list[i] : Patch{i * next, down, across}; }
};

struct PatchTransform {
  std::byte* to;
  PatchLayout target;
  const std::byte* from;
  PatchLayout source;
  int64_t patches;
  int64_t channels;  ///< At least a vector of them.
};

/// Winograd's transforms, between 4 x 4 components and the source's 4 x 4 pixels, 3 x 3 weights or 2 x 2 results.
struct VectorPatches {
  using Function = void (*)(const PatchTransform& transform);

  Function source, weight, weight_grad, result, result_grad;
};
const VectorPatches& vector_patches(DType dtype);

}  // namespace weft::detail::cpu
