#include "weft/backends/device/driver.h"

namespace weft::detail::device {

const Stream::Function& Stream::add_kernel(std::string source, Launching launching) {
  sources_.push_back(std::move(source));
  launchings_.push_back(std::move(launching));
  return functions_.emplace_back();
}

int64_t Stream::add_fault(const Origin& origin, std::string problem) {
  if (!fault_record_) {
    fault_record_ = driver_.allocate(sizeof(Fault));
    driver_.write(fault_record_.get(), reinterpret_cast<const std::byte*>(&fault_), sizeof(Fault));
    download_fault_ = downloader(sizeof(Fault));
  }
  fault_sites_.emplace_back(origin, std::move(problem));
  return std::ssize(fault_sites_);
}

void Stream::build() {
  const std::vector<BuiltKernel> kernels = driver_.kernels(std::exchange(sources_, {}));
  const std::vector<Launching> launchings = std::exchange(launchings_, {});
  const size_t first = functions_.size() - kernels.size();
  for (size_t k = 0; k < kernels.size(); ++k) functions_[first + k] = function(kernels[k], launchings[k]);
}

void Stream::wait() {
  if (fault_record_) download_fault_(reinterpret_cast<std::byte*>(&fault_), fault_record_.get());
  finish();
  if (fault_.site == 0) return;
  const Fault met = std::exchange(fault_, {});
  driver_.write(fault_record_.get(), reinterpret_cast<const std::byte*>(&fault_), sizeof(Fault));
  const auto& [origin, problem] = fault_sites_.at(met.site - 1);
  fail_at(origin, message(problem, met.value));
}

}  // namespace weft::detail::device
