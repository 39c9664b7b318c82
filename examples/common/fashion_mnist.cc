#include "common/fashion_mnist.h"

#include <algorithm>
#include <filesystem>

#include <zlib.h>

namespace example {
namespace {

using namespace weft;

constexpr int64_t side = 28, classes = 10;

/// A file that zlib unpacks if it is gzipped.
class File {
 public:
  explicit File(const std::string& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
    require(file_ != nullptr, "{}", std::generic_category().message(errno));
  }

  /// Memory grows with what is really there, whatever a header claims.
  std::vector<uint8_t> read(int64_t count, bool is_last = false) {
    // zlib verifies the end of a file only when asked to read past it.
    const int64_t asked = count + (is_last ? 1 : 0), piece = 1 << 20;
    std::vector<uint8_t> bytes;
    while (std::ssize(bytes) < asked && gzeof(file_.get()) == 0) {
      const int64_t done = std::ssize(bytes);
      bytes.resize(std::min(done + piece, asked));
      const int got = gzread(file_.get(), bytes.data() + done, bytes.size() - done);
      require(got >= 0, "it is damaged");
      bytes.resize(done + got);
    }
    int status = Z_OK;
    gzerror(file_.get(), &status);
    require(status == Z_OK && std::ssize(bytes) >= count, "it is cut short");
    require(std::ssize(bytes) == count, "it has more data than its header says");
    return bytes;
  }

  int64_t read_number() {
    int64_t number = 0;
    for (const uint8_t byte : read(4)) number = number * 256 + byte;
    return number;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

/// An IDX file of bytes below `limit`: a count of items, each of the given sizes.
Tensor read_idx(const std::string& stem, const Sizes& item, int limit) {
  const std::string path = std::filesystem::is_regular_file(stem) ? stem : stem + ".gz";
  try {
    File file(path);
    require(file.read_number() == 0x801 + std::ssize(item), "it is not an IDX file of bytes with {} axes",
            item.size() + 1);
    Sizes sizes{file.read_number()};
    int64_t count = sizes[0];
    for (const int64_t size : item) {
      require(sizes.emplace_back(file.read_number()) == size, "its images are not {}", item);
      count *= size;
    }
    const std::vector<uint8_t> bytes = file.read(count, true);
    require(count > 0, "it has no items");
    require(std::ranges::max(bytes) < limit, "it has a value above {}", limit - 1);
    return Tensor::from(bytes, sizes);
  } catch (const Error& error) {
    fail(
        "cannot read {}: {}\nGet the data with `sudo apt-get install --reinstall dataset-fashion-mnist`, or from "
        "https://github.com/zalandoresearch/fashion-mnist, and name its folder with --data.",
        path, error.what());
  }
}

}  // namespace

LabelledImages read_fashion_mnist(const std::string& folder, const std::string& part) {
  const std::string stem = folder + "/" + part;
  const Tensor images = read_idx(stem + "-images-idx3-ubyte", {side, side}, 256);
  const Tensor labels = read_idx(stem + "-labels-idx1-ubyte", {}, classes);
  require(images.sizes()[0] == labels.count(), "{}-* has {} images, but {} labels", stem, images.sizes()[0],
          labels.count());
  return {images.reshaped({labels.count(), 1, side, side}), labels.to(i64)};
}

}  // namespace example
