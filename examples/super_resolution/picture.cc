#include "picture.h"

#include <fstream>

#include <stb_image.h>
#include <stb_image_write.h>

namespace example {

using namespace weft;

Tensor read_picture(const std::string& path, int64_t max_pixels) {
  int width = 0, height = 0, stored = 0;
  const bool is_known = stbi_info(path.c_str(), &width, &height, &stored) != 0;
  require(is_known, "cannot read {}: {}", path, stbi_failure_reason());
  height = std::abs(height);  // It is negative in a BMP file that starts with the top row.
  require(int64_t{width} * height <= max_pixels, "cannot read {}: it has {} x {} pixels, and the limit is {}", path,
          width, height, max_pixels);
  const int channels = stored < 3 ? 1 : 3;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(stbi_load(path.c_str(), &width, &height, &stored, channels),
                                                         stbi_image_free);
  require(pixels != nullptr, "cannot read {}: it is damaged or cut short", path);
  const Tensor interleaved =
      Tensor::over(std::span(pixels.get(), height * width * channels), {1, height, width, channels});
  return evaluate(transpose(Graph().constant(interleaved), {3, 0, 1, 2}));
}

void write_png(const std::string& path, const Tensor& picture) {
  const Tensor interleaved = evaluate(transpose(Graph().constant(picture), {1, 2, 3, 0}));
  const Sizes& sizes = interleaved.sizes();
  // stb's own file writer does not notice a full disk.
  std::ofstream file(path, std::ios::binary);
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::ofstream*>(to)->write(static_cast<char*>(bytes), count);
  };
  const bool encoded =
      stbi_write_png_to_func(append, &file, sizes[2], sizes[1], sizes[3], interleaved.bytes().data(), 0) != 0;
  if (!encoded || !file.flush()) fail("cannot write {}: {}", path, std::generic_category().message(errno));
}

}  // namespace example
