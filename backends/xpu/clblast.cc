#include <clblast_c.h>

#include "weft/backends/device/shared_library.h"
#include "weft/backends/xpu/opencl.h"

namespace weft::detail::xpu {
namespace {

struct ClBlast : device::SharedLibrary {
  ClBlast() : SharedLibrary(WEFT_CLBLAST) {}

  WEFT_IMPORT(CLBlastSgemm);
  WEFT_IMPORT(CLBlastDgemm);
};

CLBlastTranspose transposition(const device::ProductShape::Operand& operand) {
  return operand.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

/// One call for each matrix: from a size on that depends on the device, CLBlast's batched routine ignores offsets.
template <class Gemm>
device::Stream::Routine routine(const OpenClDriver& driver, cl_command_queue queue, const device::ProductShape& shape,
                                Gemm gemm) {
  return [&driver, queue, s = shape, gemm](const std::byte* first, const std::byte* second, std::byte* result) mutable {
    const auto x = driver.locate(first), y = driver.locate(second), z = driver.locate(result);
    const int64_t bytes = size_of(s.dtype);
    for (int64_t i = 0; i < s.batch; ++i) {
      check(gemm(CLBlastLayoutRowMajor, transposition(s.x), transposition(s.y), s.rows, s.columns, s.depth, 1, x.buffer,
                 x.offset / bytes + i * s.x.batch_stride, s.x.leading_stride, y.buffer,
                 y.offset / bytes + i * s.y.batch_stride, s.y.leading_stride, s.accumulates, z.buffer,
                 z.offset / bytes + i * s.rows * s.columns, s.columns, &queue, nullptr),
            "multiply matrices with CLBlast");
    }
  };
}

}  // namespace

device::Stream::Routine clblast_product(const OpenClDriver& driver, cl_command_queue queue,
                                        const device::ProductShape& shape) {
  if (shape.rows * shape.columns * shape.depth < device::min_library_work) return {};
  const auto* library = device::library_if_installed<ClBlast>();
  if (library == nullptr) return {};
  return shape.dtype == f32 ? routine(driver, queue, shape, library->CLBlastSgemm)
                            : routine(driver, queue, shape, library->CLBlastDgemm);
}

}  // namespace weft::detail::xpu
