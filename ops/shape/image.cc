#include <algorithm>

#include "weft/ops/shape/image_op.h"
#include "weft/ops/shape/reshape.h"
#include "weft/ops/shape/transpose.h"

namespace weft {

std::span<const std::string_view> names_of(DataFormat /*format*/) {
  static constexpr std::array<std::string_view, 2> names{"NCHW", "NHWC"};
  return names;
}

namespace detail {

void resolve_per_axis(std::string_view name, Sizes& numbers, size_t axes, int64_t least) {
  constexpr int64_t most = int64_t{1} << 30;
  if (numbers.size() == 1) numbers = Sizes(axes, numbers[0]);
  const auto in_range = [&](int64_t number) { return number >= least && number <= most; };
  require(numbers.size() == axes && std::ranges::all_of(numbers, in_range),
          "{} must be {} numbers from {} to {}, not {}", name, axes, least, most, numbers);
}

std::array<Dim, 4> image_dims(const TensorType& x, DataFormat format) {
  require(x.rank() == 3 || x.rank() == 4, "takes an image or a batch of images, not {}", x);
  const Dim n = x.rank() == 4 ? x.dim(0) : 1;
  if (format == DataFormat::nchw) return {n, x.dim(-3), x.dim(-2), x.dim(-1)};
  return {n, x.dim(-1), x.dim(-3), x.dim(-2)};
}

TensorType image_like(const TensorType& x, DataFormat format, const std::array<Dim, 4>& nchw) {
  const auto& [n, c, h, w] = nchw;
  Shape shape = format == DataFormat::nchw ? Shape{n, c, h, w} : Shape{n, h, w, c};
  if (x.rank() == 3) shape.erase(shape.begin());
  return {x.dtype, shape};
}

Value to_nchw(const Value& x, DataFormat format) {
  const Value batch = x.rank() == 3 ? unsqueeze(x, {0}) : x;
  return format == DataFormat::nchw ? batch : transpose(batch, {0, 3, 1, 2});
}

Value images_of_all(const Batch& b, size_t input) { return flatten(b.mapped(input), 0, -4); }

Values batch_images(const Batch& b) {
  Values images;
  for (size_t i = 0; i < b.inputs.size(); ++i) images.push_back(images_of_all(b, i));
  return b.applied(images);
}

Value from_nchw(const Value& y, int64_t rank, DataFormat format) {
  const Value batch = format == DataFormat::nchw ? y : transpose(y, {0, 2, 3, 1});
  return rank == 3 ? squeeze(batch, {0}) : batch;
}

}  // namespace detail
}  // namespace weft
