// What the files of the xpu backend share.
#pragma once

#include <map>
#include <mutex>

#include <CL/cl.h>

#include "weft/backends/device/driver.h"

namespace weft::detail::xpu {

/// Throws unless `status` is success. `action` completes "cannot ...".
void check(cl_int status, std::string_view action);

/// A shared owner of an OpenCL object.
template <class Pointer>
using Handle = std::shared_ptr<std::remove_pointer_t<Pointer>>;

/// Calls one of OpenCL's clCreate functions, whose last parameter takes the status.
template <auto create, auto release, class... Args>
auto make(std::string_view action, Args... args) {
  cl_int status = CL_SUCCESS;
  const auto object = create(args..., &status);
  check(status, action);
  return Handle<std::remove_const_t<decltype(object)>>(object, release);
}

/// A text from one of OpenCL's clGet...Info functions.
template <class Query, class... Args>
std::string text_info(Query query, Args... args) {
  size_t size = 0;
  check(query(args..., 0, nullptr, &size), "ask for a text");
  std::string text(size, '\0');
  check(query(args..., size, text.data(), nullptr), "ask for a text");
  return text.substr(0, text.find('\0'));
}

template <class T>
T device_info(cl_device_id device, cl_device_info what) {
  T value{};
  check(clGetDeviceInfo(device, what, sizeof(T), &value, nullptr), "ask about the device");
  return value;
}

struct FoundDevice {
  cl_device_id id;
  std::string number;  ///< Of the platform and of the device in it: "0:1".
  std::string name;    ///< Of the device and of its platform.
  bool is_gpu;
  bool has_float64;
};

/// The devices of all platforms.
std::vector<FoundDevice> find_devices();
/// The device that WEFT_XPU_DEVICE names, or else the first GPU, or else the first. Throws if there is none.
FoundDevice chosen_device();

/// OpenCL's buffers have no addresses, so each is given a range of numbers that stand in for them.
class OpenClDriver final : public device::Driver {
 public:
  struct Place {
    cl_mem buffer;
    int64_t offset;  ///< In bytes.
  };

  explicit OpenClDriver(const FoundDevice& device);

  cl_device_id id() const { return id_; }
  Handle<cl_command_queue> new_command_queue() const;
  Place locate(const std::byte* address) const;

  std::shared_ptr<std::byte> allocate(int64_t bytes) override;
  void write(std::byte* device, const std::byte* host, int64_t bytes) override;
  void read(std::byte* host, const std::byte* device, int64_t bytes) override;
  std::unique_ptr<Queue> new_queue(const PlanOptions& options) override;
  device::Module compile(const std::string& source, std::string* binary) override;
  device::Module load(const std::string& binary) override;

 private:
  void build(cl_program program) const;

  cl_device_id id_;
  Handle<cl_context> context_;
  Handle<cl_command_queue> copies_;
  mutable std::mutex mutex_;
  std::map<uintptr_t, Handle<cl_mem>> buffers_;  // By their first address.
  uintptr_t next_address_;
};

/// A product by CLBlast, or nothing if that library is not installed or the matrices are small.
device::Stream::Routine clblast_product(const OpenClDriver& driver, cl_command_queue queue,
                                        const device::ProductShape& shape);

}  // namespace weft::detail::xpu
