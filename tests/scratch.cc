#include "scratch.h"

#include <cstdlib>

#include "weft/core/error.h"
#include "weft/io/file.h"

namespace weft::testing {

Scratch::Scratch() : folder_(std::filesystem::temp_directory_path() / "weft-test-XXXXXX") {
  require(mkdtemp(folder_.data()) != nullptr, "cannot make {}", folder_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::current_path(outer_, ignored);
  std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& bytes) const {
  detail::write_file(*this / name, {detail::bytes_of(bytes)});
  return *this / name;
}

std::string fixture(const std::string& name) { return WEFT_TESTS_DIR "/" + name; }

}  // namespace weft::testing
