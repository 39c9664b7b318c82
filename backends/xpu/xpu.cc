#include "weft/backends/xpu/xpu.h"

#include <algorithm>

#include "weft/backends/xpu/opencl.h"

namespace weft::detail::xpu {
namespace {

/// The objects that one of OpenCL's clGet...IDs functions lists. It reports an empty list as an error.
template <class Id, class Query, class... Args>
std::vector<Id> listed(Query query, Args... args) {
  cl_uint count = 0;
  if (query(args..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check(query(args..., count, ids.data(), nullptr), "list the devices");
  return ids;
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines;
  for (const FoundDevice& device : find_devices())
    lines.push_back(message("{} {}, {} float64", device.number, device.name, device.has_float64 ? "with" : "without"));
  return lines;
}

device::Driver& driver() {
  // It is never destroyed: parameters may outlive any static object, and OpenCL may be gone by then.
  static auto* const opened = new OpenClDriver(chosen_device());
  return *opened;
}

}  // namespace

std::vector<FoundDevice> find_devices() {
  // Some platforms list no devices to a second thread while they start up for the first.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<FoundDevice> found;
  const auto platforms = listed<cl_platform_id>(clGetPlatformIDs);
  for (size_t p = 0; p < platforms.size(); ++p) {
    const auto devices = listed<cl_device_id>(clGetDeviceIDs, platforms[p], CL_DEVICE_TYPE_ALL);
    for (size_t d = 0; d < devices.size(); ++d) {
      found.push_back(
          {devices[d], message("{}:{}", p, d),
           message("{} ({})", text_info(clGetDeviceInfo, devices[d], CL_DEVICE_NAME),
                   text_info(clGetPlatformInfo, platforms[p], CL_PLATFORM_NAME)),
           (device_info<cl_device_type>(devices[d], CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
           text_info(clGetDeviceInfo, devices[d], CL_DEVICE_EXTENSIONS).find("cl_khr_fp64") != std::string::npos});
    }
  }
  return found;
}

FoundDevice chosen_device() {
  const std::vector<FoundDevice> devices = find_devices();
  require(!devices.empty(), "xpu: there is no OpenCL device; install its driver, or PoCL to run on the CPU");
  const char* variable = std::getenv("WEFT_XPU_DEVICE");
  const std::string wanted = variable != nullptr ? variable : "";
  if (wanted.empty()) {
    const auto gpu = std::ranges::find_if(devices, &FoundDevice::is_gpu);
    return gpu != devices.end() ? *gpu : devices[0];
  }
  const bool is_number =
      wanted.find_first_not_of("0123456789:") == std::string::npos && wanted.find(':') != std::string::npos;
  for (const FoundDevice& device : devices) {
    if (is_number ? device.number == wanted : device.name.find(wanted) != std::string::npos) return device;
  }
  fail("xpu: WEFT_XPU_DEVICE is \"{}\", but the devices are: {}", wanted, join(describe_devices(), "; "));
}

void register_backend(KernelTable& kernels) { device::register_backend(kernels, name, driver, describe_devices); }

}  // namespace weft::detail::xpu
