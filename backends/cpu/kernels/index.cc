#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/kernels/summation.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/index/gather_op.h"

namespace weft::detail::cpu {
namespace {

/// Reads the second input of an indexing op, and checks its range.
class Indices {
 public:
  explicit Indices(const KernelSetup& setup)
      : is_wide_(setup.inputs[1].dtype == i64),
        wraps_(setup.op.get<Indexing>().wraps),
        size_(AlongAxis(setup.inputs[0], setup.op.get<Indexing>().axis).length) {}

  int64_t operator()(const KernelCall& call, int64_t position) const {
    const int64_t index = is_wide_ ? call.input<int64_t>(1)[position] : call.input<int32_t>(1)[position];
    if (index >= size_ || index < (wraps_ ? -size_ : 0)) fail("the index {} is out of range for size {}", index, size_);
    return index < 0 ? index + size_ : index;
  }

 private:
  bool is_wide_, wraps_;
  int64_t size_;
};

/// Calls `visit(place in x, place in the other array)` for each run of elements that `gather` reads.
class RowPlaces {
 public:
  explicit RowPlaces(const KernelSetup& setup)
      : indices_(setup), x_(setup.inputs[0], setup.op.get<Indexing>().axis), count_(setup.inputs[1].count()) {}

  int64_t run_length() const { return x_.inner; }
  /// The most visits that one place of x can get.
  int64_t picks() const { return count_; }

  template <class Visit>
  void each(const KernelCall& call, const Visit& visit) const {
    for (int64_t outer = 0; outer < x_.outer; ++outer) {
      for (int64_t i = 0; i < count_; ++i) {
        visit((outer * x_.length + indices_(call, i)) * x_.inner, (outer * count_ + i) * x_.inner);
      }
    }
  }

 private:
  Indices indices_;
  AlongAxis x_;
  int64_t count_;
};

/// The same for the single elements that `take_along_axis` reads.
class ElementPlaces {
 public:
  explicit ElementPlaces(const KernelSetup& setup)
      : indices_(setup), sizes_(setup.inputs[1].sizes), strides_(setup.inputs[0].strides), count_(product(sizes_)) {
    const int64_t axis = normalize_axis(setup.op.get<Indexing>().axis, type_of(setup.inputs[0]));
    step_ = std::exchange(strides_[axis], 0);
    picks_ = sizes_[axis];
  }

  static int64_t run_length() { return 1; }
  int64_t picks() const { return picks_; }

  template <class Visit>
  void each(const KernelCall& call, const Visit& visit) const {
    for (int64_t i = 0; i < count_; ++i) {
      visit(offset_at(i, sizes_, strides_, std::ssize(sizes_)) + indices_(call, i) * step_, i);
    }
  }

 private:
  Indices indices_;
  Sizes sizes_;
  Strides strides_;
  int64_t count_, step_, picks_;
};

template <class Places>
Launch prepare_take(KernelSetup& setup) {
  return [places = Places(setup), bytes = size_of(setup.outputs[0].dtype)](const KernelCall& call) {
    places.each(call, [&](int64_t from, int64_t to) {
      std::memcpy(call.output() + to * bytes, call.input(0) + from * bytes, places.run_length() * bytes);
    });
  };
}

template <class T>
void add_run(std::byte* to, std::byte* excess, const std::byte* from, int64_t count) {
  if (std::floating_point<T> && count > 1) return add_elements(dtype_of<T>(), to, from, count, excess);
  for (int64_t i = 0; i < count; ++i) {
    add_to(reinterpret_cast<T*>(to), reinterpret_cast<T*>(excess), i, reinterpret_cast<const T*>(from)[i]);
  }
}

/// One thread adds in the order of the indices, so that results repeat to the bit.
template <class Places>
Launch prepare_add(KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  const auto add = visit_dtype(y.dtype, []<class T>(T) { return &add_run<T>; });
  const Places places(setup);
  const int64_t bytes = size_of(y.dtype);
  const bool is_long = is_inexact(y.dtype) && places.picks() > short_sum;
  if (is_long) setup.scratch_bytes = y.count() * bytes;
  return [=, count = y.count()](const KernelCall& call) {
    std::memcpy(call.output(), call.input(0), count * bytes);
    if (is_long) std::memset(call.scratch(), 0, count * bytes);
    places.each(call, [&](int64_t to, int64_t from) {
      add(call.output() + to * bytes, is_long ? call.scratch() + to * bytes : nullptr, call.input(2) + from * bytes,
          places.run_length());
    });
  };
}

std::vector<Cut> element_cuts(const KernelSetup& setup) {
  const Array &x = setup.inputs[0], &indices = setup.inputs[1];
  const bool rows_pair_up =
      normalize_axis(setup.op.get<Indexing>().axis, type_of(x)) > 0 && x.sizes[0] == indices.sizes[0];
  return rows_pair_up ? first_axis_cuts(setup) : std::vector<Cut>{};
}

}  // namespace

void register_index_kernels(KernelTable& kernels) {
  kernels.add("gather", name, Layout::row_major, every_dtype(), {prepare_take<RowPlaces>});
  kernels.add("take_along_axis", name, Layout::row_major, every_dtype(),
              {prepare_take<ElementPlaces>, {}, {.cuts = element_cuts}});
  kernels.add("index_add", name, Layout::row_major, native_dtypes(), {prepare_add<RowPlaces>});
  kernels.add("add_along_axis", name, Layout::row_major, native_dtypes(),
              {prepare_add<ElementPlaces>, {}, {.cuts = element_cuts}});
}

}  // namespace weft::detail::cpu
