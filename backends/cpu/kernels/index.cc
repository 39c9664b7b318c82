#include <cstring>

#include "weft/backends/cpu/cpu.h"
#include "weft/backends/cpu/cuts.h"
#include "weft/backends/cpu/kernels/along_axis.h"
#include "weft/backends/cpu/kernels/arithmetic.h"
#include "weft/backends/cpu/simd/simd.h"
#include "weft/core/tensor/visit_dtype.h"
#include "weft/ops/index/gather.h"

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
    step_ = std::exchange(strides_[normalize_axis(setup.op.get<Indexing>().axis, type_of(setup.inputs[0]))], 0);
  }

  static int64_t run_length() { return 1; }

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
  int64_t count_, step_;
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
void add_run(std::byte* to, const std::byte* from, int64_t count) {
  if (std::floating_point<T> && count > 1) return add_elements(dtype_of<T>(), to, from, count);
  T* y = reinterpret_cast<T*>(to);
  for (int64_t i = 0; i < count; ++i) y[i] = Add()(y[i], reinterpret_cast<const T*>(from)[i]);
}

/// One thread adds in the order of the indices, so that results repeat to the bit.
template <class Places>
Launch prepare_add(KernelSetup& setup) {
  const Array& y = setup.outputs[0];
  const auto add = visit_dtype(y.dtype, []<class T>(T) { return &add_run<T>; });
  return [add, places = Places(setup), bytes = size_of(y.dtype), count = y.count()](const KernelCall& call) {
    std::memcpy(call.output(), call.input(0), count * bytes);
    places.each(call, [&](int64_t to, int64_t from) {
      add(call.output() + to * bytes, call.input(2) + from * bytes, places.run_length());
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

void register_index_kernels(KernelRegistry& kernels) {
  kernels.add("gather", name, Layout::row_major, every_dtype(), {prepare_take<RowPlaces>});
  kernels.add("take_along_axis", name, Layout::row_major, every_dtype(),
              {prepare_take<ElementPlaces>, {}, {.cuts = element_cuts}});
  kernels.add("index_add", name, Layout::row_major, native_dtypes(), {prepare_add<RowPlaces>});
  kernels.add("add_along_axis", name, Layout::row_major, native_dtypes(),
              {prepare_add<ElementPlaces>, {}, {.cuts = element_cuts}});
}

}  // namespace weft::detail::cpu
