#include "weft/core/tensor/tensor.h"

#include <ostream>
#include <utility>

#include <fmt/format.h>

#include "weft/core/tensor/element.h"
#include "weft/core/tensor/sizes.h"
#include "weft/core/tensor/storage.h"

namespace weft {

using detail::convert;
using detail::HalfElement;
using detail::visit_element;

Tensor::Tensor(const Tensor& other) = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor::~Tensor() = default;

Tensor::Tensor(Tensor&& other) noexcept : sizes_() { *this = std::move(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  dtype_ = other.dtype_;
  sizes_ = std::move(other.sizes_);
  count_ = std::exchange(other.count_, -1);
  storage_ = std::move(other.storage_);
  why_unavailable_ = std::move(other.why_unavailable_);
  return *this;
}

Tensor Tensor::unavailable(std::string reason) {
  Tensor tensor;
  tensor.count_ = -1;
  tensor.why_unavailable_ = std::make_shared<const std::string>(std::move(reason));
  return tensor;
}

void Tensor::fail_unusable() const {
  throw Error(why_unavailable_ ? *why_unavailable_ : "Tensor: it has been moved from");
}

Tensor::Tensor(DType dtype, Sizes sizes) : Tensor(uninitialized(dtype, std::move(sizes))) {
  std::ranges::fill(bytes(), std::byte{0});
}

Tensor Tensor::uninitialized(DType dtype, Sizes sizes) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.sizes_ = std::move(sizes);
  detail::check_limits(tensor.type());
  tensor.count_ = detail::product(tensor.sizes_);
  tensor.storage_ = detail::allocate_host(tensor.count_ * size_of(dtype));
  return tensor;
}

Tensor Tensor::borrowed(DType dtype, std::span<const std::byte> bytes) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.count_ = std::ssize(bytes) / size_of(dtype);
  tensor.sizes_ = {tensor.count_};
  tensor.storage_ = {std::shared_ptr<std::byte>(), const_cast<std::byte*>(bytes.data())};  // It owns nothing.
  return tensor;
}

Tensor Tensor::full(DType dtype, Sizes sizes, const Scalar& value) {
  Tensor tensor = uninitialized(dtype, std::move(sizes));
  if (tensor.count() == 0) return tensor;
  tensor.set(0, value);
  visit_element(dtype, [&]<class T>(T) {
    T* elements = reinterpret_cast<T*>(tensor.storage_.get());
    std::fill_n(elements + 1, tensor.count() - 1, elements[0]);
  });
  return tensor;
}

TensorType Tensor::type() const { return {dtype_, shape_of(sizes())}; }

Scalar Tensor::at(int64_t index) const {
  if (index < 0 || index >= count_) fail("Tensor::at: element {} is out of range for {}", index, type());
  return visit_element(dtype_, [&]<class T>(T) {
    return Scalar(convert<std::conditional_t<HalfElement<T>, float, T>>(reinterpret_cast<T*>(storage_.get())[index]));
  });
}

void Tensor::set(int64_t index, const Scalar& value) {
  if (index < 0 || index >= count_) fail("Tensor::set: element {} is out of range for {}", index, type());
  visit_element(dtype_, [&]<class T>(T) {
    reinterpret_cast<T*>(storage_.get())[index] = T(value.as<std::conditional_t<HalfElement<T>, float, T>>());
  });
}

Tensor Tensor::clone() const {
  Tensor copy = uninitialized(dtype_, sizes());
  std::ranges::copy(bytes(), copy.bytes().begin());
  return copy;
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == dtype_) return clone();
  Tensor copy = uninitialized(dtype, sizes());
  visit_element(dtype_, [&]<class From>(From) {
    visit_element(dtype, [&]<class To>(To) {
      const auto* from = reinterpret_cast<const From*>(storage_.get());
      std::transform(from, from + count_, reinterpret_cast<To*>(copy.storage_.get()), convert<To, From>);
    });
  });
  return copy;
}

Tensor Tensor::reshaped(Sizes sizes) const {
  Tensor view = usable();
  view.sizes_ = std::move(sizes);
  detail::check_limits(view.type());
  require(detail::product(view.sizes_) == count_, "Tensor: {} elements do not fill {}", count_, view.sizes_);
  return view;
}

void* Tensor::checked_data(DType expected) const {
  if (dtype() != expected) fail("Tensor::data: asked for {} elements of {}", expected, type());
  return storage_.get();
}

Scalar Tensor::only_element() const {
  if (count_ != 1) fail("Tensor::item: {} does not have exactly one element", type());
  return at(0);
}

std::string to_string(const Scalar& scalar) {
  if (scalar.dtype() == i64) return std::to_string(scalar.as<int64_t>());
  const auto number = scalar.as<std::complex<double>>();
  return scalar.dtype() == f64 ? fmt::to_string(number.real()) : fmt::format("{}{:+}i", number.real(), number.imag());
}

std::string to_string(const Tensor& tensor) {
  constexpr int64_t shown = 16;
  const bool narrow = is_float(tensor.dtype()) && tensor.dtype() != f64;
  std::vector<std::string> items;
  for (int64_t i = 0; i < std::min(tensor.count(), shown); ++i) {
    items.push_back(narrow ? fmt::to_string(tensor.at(i).as<float>()) : to_string(tensor.at(i)));
  }
  if (tensor.count() > shown) items.emplace_back("...");
  return to_string(tensor.type()) + " {" + detail::join(items) + "}";
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) { return out << to_string(tensor); }

}  // namespace weft
