#pragma once

#include <algorithm>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <span>
#include <vector>

#include "weft/core/tensor/scalar.h"
#include "weft/core/tensor/shape.h"

namespace weft {

namespace detail {
struct Access;
}

class Subscript;

/// A dense row-major array in host memory. Copies of a Tensor share its elements; `clone` makes new ones.
class Tensor {
 public:
  /// An empty f32[0].
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor& operator=(const Tensor& other);
  /// Using `other` afterwards throws, until it is assigned to.
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();
  /// A tensor of zeros.
  Tensor(DType dtype, Sizes sizes);

  /// A copy of row-major `values`, with the dtype of T. Throws unless they fill `sizes`.
  template <class T>
  static Tensor from(const std::vector<T>& values, const Sizes& sizes) {
    Tensor tensor = uninitialized(dtype_of<T>(), {static_cast<int64_t>(values.size())}).reshaped(sizes);
    for (T* element = tensor.data<T>().data(); const T& value : values) *element++ = value;
    return tensor;
  }
  /// A 1-D copy of `values`.
  template <class T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {static_cast<int64_t>(values.size())});
  }
  /// A tensor filled with one number.
  static Tensor full(DType dtype, Sizes sizes, const Scalar& value);
  /// A tensor whose elements the caller will write.
  static Tensor uninitialized(DType dtype, Sizes sizes);
  /// Stands for a tensor that could not be had. Any use but copying it throws `reason`.
  static Tensor unavailable(std::string reason);

  /// A tensor over the caller's row-major elements, without a copy: a vector, an array or a span, which must outlive
  /// it. If they are const, nothing may write to the tensor; a Program never writes to its inputs.
  template <std::ranges::contiguous_range Elements>
  static Tensor over(Elements&& elements, const Sizes& sizes) {
    static_assert(std::ranges::borrowed_range<Elements>, "the elements would be destroyed before the tensor");
    return borrowed(dtype_of<std::ranges::range_value_t<Elements>>(), std::as_bytes(std::span(elements)))
        .reshaped(sizes);
  }

  DType dtype() const { return usable().dtype_; }
  const Sizes& sizes() const { return usable().sizes_; }
  TensorType type() const;
  /// The number of elements.
  int64_t count() const { return usable().count_; }

  /// The elements. Throws unless T is the dtype's own type.
  template <class T>
  std::span<T> data() {
    return {static_cast<T*>(checked_data(dtype_of<T>())), static_cast<size_t>(count_)};
  }
  template <class T>
  std::span<const T> data() const {
    return {static_cast<const T*>(checked_data(dtype_of<T>())), static_cast<size_t>(count_)};
  }
  /// The elements of any dtype, as bytes.
  std::span<std::byte> bytes() { return {storage_.get(), byte_count()}; }
  std::span<const std::byte> bytes() const { return {storage_.get(), byte_count()}; }

  /// The element at a row-major position. Throws if there is none.
  Scalar at(int64_t index) const;
  /// Converts `value` to the dtype and stores it at a row-major position.
  void set(int64_t index, const Scalar& value);
  /// The only element, converted to T. Throws unless there is exactly one.
  template <class T>
  T item() const {
    return only_element().as<T>();
  }
  /// All elements, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = to(dtype_of<T>());
    return {converted.data<T>().begin(), converted.data<T>().end()};
  }

  /// A copy of the elements that a `Subscript` picks. To change them, use `set` or `updated`.
  const Tensor operator[](const Subscript& subscript) const;
  /// A copy with elements of its own.
  Tensor clone() const;
  /// A copy converted as `cast` converts.
  Tensor to(DType dtype) const;
  /// The same elements, shared, under other sizes. Throws unless those hold as many.
  Tensor reshaped(Sizes sizes) const;

 private:
  friend struct detail::Access;
  static Tensor borrowed(DType dtype, std::span<const std::byte> bytes);
  size_t byte_count() const { return count() * size_of(dtype_); }
  const Tensor& usable() const {
    if (count_ < 0) fail_unusable();
    return *this;
  }
  [[noreturn]] void fail_unusable() const;
  void* checked_data(DType expected) const;
  Scalar only_element() const;

  DType dtype_ = f32;
  Sizes sizes_{0};
  int64_t count_ = 0;  // Negative if it is unavailable, or has been moved from.
  std::shared_ptr<std::byte> storage_;
  std::shared_ptr<const std::string> why_unavailable_;
};

/// The type and the first elements: "f32[2] {0.5, 1}".
std::string to_string(const Tensor& tensor);

/// Writes that text.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
