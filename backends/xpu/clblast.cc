#include <clblast_c.h>

#include "weft/backends/device/shared_library.h"
#include "weft/backends/xpu/opencl.h"

namespace weft::detail::xpu {
namespace {

struct ClBlast : device::SharedLibrary {
  ClBlast() : SharedLibrary(WEFT_CLBLAST) {}

  WEFT_IMPORT(CLBlastSgemm);
  WEFT_IMPORT(CLBlastDgemm);
  WEFT_IMPORT(CLBlastSgemmStridedBatched);
  WEFT_IMPORT(CLBlastDgemmStridedBatched);
};

CLBlastTranspose transposition(const device::ProductShape::Operand& operand) {
  return operand.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

template <class Single, class Batched>
device::Stream::Routine routine(const OpenClDriver& driver, cl_command_queue queue, const device::ProductShape& shape,
                                Single single, Batched batched) {
  return [&driver, queue, s = shape, single, batched](const std::byte* first, const std::byte* second,
                                                      std::byte* result) mutable {
    const auto x = driver.locate(first), y = driver.locate(second), z = driver.locate(result);
    const int64_t bytes = size_of(s.dtype);
    const CLBlastStatusCode status =
        s.batch == 1 ? single(CLBlastLayoutRowMajor, transposition(s.x), transposition(s.y), s.rows, s.columns, s.depth,
                              1, x.buffer, x.offset / bytes, s.x.leading_stride, y.buffer, y.offset / bytes,
                              s.y.leading_stride, s.accumulates, z.buffer, z.offset / bytes, s.columns, &queue, nullptr)
                     : batched(CLBlastLayoutRowMajor, transposition(s.x), transposition(s.y), s.rows, s.columns,
                               s.depth, 1, x.buffer, x.offset / bytes, s.x.leading_stride, s.x.batch_stride, y.buffer,
                               y.offset / bytes, s.y.leading_stride, s.y.batch_stride, s.accumulates, z.buffer,
                               z.offset / bytes, s.columns, s.rows * s.columns, s.batch, &queue, nullptr);
    check(status, "multiply matrices with CLBlast");
  };
}

}  // namespace

device::Stream::Routine clblast_product(const OpenClDriver& driver, cl_command_queue queue,
                                        const device::ProductShape& shape) {
  const auto* library = device::library_if_installed<ClBlast>();
  if (library == nullptr) return {};
  return shape.dtype == f32 ? routine(driver, queue, shape, library->CLBlastSgemm, library->CLBlastSgemmStridedBatched)
                            : routine(driver, queue, shape, library->CLBlastDgemm, library->CLBlastDgemmStridedBatched);
}

}  // namespace weft::detail::xpu
