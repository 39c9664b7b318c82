#include <algorithm>
#include <climits>

#include <cudnn.h>

#include "weft/backends/cuda/gpu.h"
#include "weft/ops/layers/conv_op.h"

namespace weft::detail::cuda {
namespace {

using device::ConvolutionShape;
using Result = ConvolutionShape::Result;

// Fixed algorithms that are deterministic, so that runs repeat to the bit.
constexpr auto forward_algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
constexpr auto data_algorithm = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
constexpr auto filter_algorithm = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

struct Cudnn : device::SharedLibrary {
  Cudnn() : SharedLibrary(WEFT_CUDNN) {}

  WEFT_IMPORT(cudnnConvolutionBackwardData);
  WEFT_IMPORT(cudnnConvolutionBackwardFilter);
  WEFT_IMPORT(cudnnConvolutionForward);
  WEFT_IMPORT(cudnnCreate);
  WEFT_IMPORT(cudnnCreateConvolutionDescriptor);
  WEFT_IMPORT(cudnnCreateFilterDescriptor);
  WEFT_IMPORT(cudnnCreateTensorDescriptor);
  WEFT_IMPORT(cudnnDestroy);
  WEFT_IMPORT(cudnnDestroyConvolutionDescriptor);
  WEFT_IMPORT(cudnnDestroyFilterDescriptor);
  WEFT_IMPORT(cudnnDestroyTensorDescriptor);
  WEFT_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  WEFT_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  WEFT_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  WEFT_IMPORT(cudnnGetErrorString);
  WEFT_IMPORT(cudnnSetConvolution2dDescriptor);
  WEFT_IMPORT(cudnnSetConvolutionGroupCount);
  WEFT_IMPORT(cudnnSetConvolutionMathType);
  WEFT_IMPORT(cudnnSetFilter4dDescriptor);
  WEFT_IMPORT(cudnnSetStream);
  WEFT_IMPORT(cudnnSetTensor4dDescriptor);
};

const Cudnn* cudnn() { return device::library_if_installed<Cudnn>(); }

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) fail("cuda: cuDNN failed: {}", cudnn()->cudnnGetErrorString(status));
}

template <class Object>
std::shared_ptr<Object> make(const Libraries& libraries, cudnnStatus_t (*create)(Object**),
                             cudnnStatus_t (*destroy)(Object*)) {
  Object* object = nullptr;
  check(create(&object));
  return owned(libraries.gpu.context(), object, destroy);
}

cudnnHandle_t handle_of(Libraries& libraries) {
  if (!libraries.dnn) {
    const auto handle = make(libraries, cudnn()->cudnnCreate, cudnn()->cudnnDestroy);
    libraries.dnn = handle;
    check(cudnn()->cudnnSetStream(handle.get(), libraries.stream));
  }
  return static_cast<cudnnHandle_t>(libraries.dnn.get());
}

class Convolver {
 public:
  Convolver(Libraries& libraries, const ConvolutionShape& shape)
      : libraries_(&libraries),
        handle_(handle_of(libraries)),
        shape_(shape),
        type_(shape.dtype == f32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE),
        x_(images(shape.x)),
        y_(images(shape.y)),
        weight_(make(libraries, cudnn()->cudnnCreateFilterDescriptor, cudnn()->cudnnDestroyFilterDescriptor)),
        windows_(
            make(libraries, cudnn()->cudnnCreateConvolutionDescriptor, cudnn()->cudnnDestroyConvolutionDescriptor)) {
    const Sizes& w = shape.weight;
    const Convolution& c = shape.attributes;
    check(cudnn()->cudnnSetFilter4dDescriptor(weight_.get(), type_, CUDNN_TENSOR_NCHW, w[0], w[1], w[2], w[3]));
    check(cudnn()->cudnnSetConvolution2dDescriptor(windows_.get(), c.padding[0], c.padding[1], c.stride[0], c.stride[1],
                                                   c.dilation[0], c.dilation[1], CUDNN_CROSS_CORRELATION, type_));
    check(cudnn()->cudnnSetConvolutionGroupCount(windows_.get(), c.groups));
    // cuDNN's default for float32 is TF32.
    const bool is_strict = shape.dtype == f32 && !libraries.allow_tf32;
    check(cudnn()->cudnnSetConvolutionMathType(windows_.get(), is_strict ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH));
  }

  /// False if the algorithm does not serve this convolution.
  bool find_workspace_size(size_t& bytes) const {
    auto *x = x_.get(), *y = y_.get();
    const Cudnn& api = *cudnn();
    return CUDNN_STATUS_SUCCESS ==
           (shape_.result == Result::y ? api.cudnnGetConvolutionForwardWorkspaceSize(
                                             handle_, x, weight_.get(), windows_.get(), y, forward_algorithm, &bytes)
            : shape_.result == Result::x ? api.cudnnGetConvolutionBackwardDataWorkspaceSize(
                                               handle_, weight_.get(), y, windows_.get(), x, data_algorithm, &bytes)
                                         : api.cudnnGetConvolutionBackwardFilterWorkspaceSize(
                                               handle_, x, y, windows_.get(), weight_.get(), filter_algorithm, &bytes));
  }

  void operator()(const std::byte* first, const std::byte* second, std::byte* result) const {
    const InContext current(libraries_->gpu.context());
    ++libraries_->launches;
    const Sizes &first_sizes = shape_.result == Result::x ? shape_.weight : shape_.x,
                &second_sizes = shape_.result == Result::y ? shape_.weight : shape_.y,
                &sizes = shape_.result == Result::y   ? shape_.y
                         : shape_.result == Result::x ? shape_.x
                                                      : shape_.weight;
    const std::byte *a = aligned(first, first_sizes, copies_[0]), *b = aligned(second, second_sizes, copies_[1]);
    std::byte* y = aligned(result, sizes, copies_[2]);
    shape_.dtype == f32 ? run<float>(a, b, y) : run<double>(a, b, y);
    if (y != result) copy(result, y, sizes);
  }

 private:
  /// A view may start anywhere, and cuDNN 9 does not document what its kernels need. So it gets a copy of such an
  /// array.
  template <class Byte>
  Byte* aligned(Byte* array, const Sizes& sizes, std::shared_ptr<std::byte>& room) const {
    if (pointer_of(array) % 16 == 0) return array;
    if (!room) room = libraries_->gpu.allocate(product(sizes) * size_of(shape_.dtype));
    copy(room.get(), array, sizes);
    return room.get();
  }

  void copy(std::byte* to, const std::byte* from, const Sizes& sizes) const {
    const int64_t bytes = product(sizes) * size_of(shape_.dtype);
    cuda::check(api().cuMemcpyDtoDAsync(pointer_of(to), pointer_of(from), bytes, libraries_->stream), "copy an array");
  }

  std::shared_ptr<cudnnTensorStruct> images(const Sizes& sizes) const {
    auto tensor = make(*libraries_, cudnn()->cudnnCreateTensorDescriptor, cudnn()->cudnnDestroyTensorDescriptor);
    check(cudnn()->cudnnSetTensor4dDescriptor(tensor.get(), CUDNN_TENSOR_NCHW, type_, sizes[0], sizes[1], sizes[2],
                                              sizes[3]));
    return tensor;
  }

  /// The factors alpha and beta have the type of the elements.
  template <class T>
  void run(const std::byte* first, const std::byte* second, std::byte* result) const {
    const T alpha = 1, beta = shape_.accumulates ? 1 : 0;
    void* workspace = libraries_->dnn_workspace.get();
    const size_t bytes = libraries_->dnn_workspace_bytes;
    switch (shape_.result) {
      case Result::y:
        return check(cudnn()->cudnnConvolutionForward(handle_, &alpha, x_.get(), first, weight_.get(), second,
                                                      windows_.get(), forward_algorithm, workspace, bytes, &beta,
                                                      y_.get(), result));
      case Result::x:
        return check(cudnn()->cudnnConvolutionBackwardData(handle_, &alpha, weight_.get(), first, y_.get(), second,
                                                           windows_.get(), data_algorithm, workspace, bytes, &beta,
                                                           x_.get(), result));
      case Result::weight:
        return check(cudnn()->cudnnConvolutionBackwardFilter(handle_, &alpha, x_.get(), first, y_.get(), second,
                                                             windows_.get(), filter_algorithm, workspace, bytes, &beta,
                                                             weight_.get(), result));
    }
  }

  Libraries* libraries_;
  cudnnHandle_t handle_;
  ConvolutionShape shape_;
  cudnnDataType_t type_;
  std::shared_ptr<cudnnTensorStruct> x_, y_;
  std::shared_ptr<cudnnFilterStruct> weight_;
  std::shared_ptr<cudnnConvolutionStruct> windows_;
  mutable std::array<std::shared_ptr<std::byte>, 3> copies_;
};

/// cuDNN counts in ints, and takes no empty tensor.
bool suits_cudnn(const ConvolutionShape& shape) {
  const auto fits = [](const Sizes& sizes) { return product(sizes) > 0 && product(sizes) <= INT_MAX; };
  const auto are_ints = [](const Sizes& numbers) { return std::ranges::max(numbers) <= INT_MAX; };
  const Convolution& c = shape.attributes;
  return fits(shape.x) && fits(shape.weight) && fits(shape.y) && are_ints(c.padding) && are_ints(c.stride) &&
         are_ints(c.dilation);
}

}  // namespace

device::Stream::Routine cudnn_convolution(Libraries& libraries, const ConvolutionShape& shape) {
  if (!suits_cudnn(shape) || cudnn() == nullptr) return {};
  const InContext current(libraries.gpu.context());
  Convolver convolver(libraries, shape);
  size_t bytes = 0;
  if (!convolver.find_workspace_size(bytes)) return {};
  if (bytes > libraries.dnn_workspace_bytes) {
    libraries.dnn_workspace = libraries.gpu.allocate(static_cast<int64_t>(bytes));
    libraries.dnn_workspace_bytes = bytes;
  }
  return convolver;
}

}  // namespace weft::detail::cuda
