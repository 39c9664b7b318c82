// Fashion-MNIST, by Xiao, Rasul and Vollgraf of Zalando Research.
#pragma once

#include <weft/weft.h>

namespace example {

/// Where Debian's package dataset-fashion-mnist puts it.
inline constexpr const char* fashion_mnist_folder = "/usr/share/datasets/fashion-mnist";

struct LabelledImages {
  weft::Tensor images;  ///< u8[count, 1, 28, 28]
  weft::Tensor labels;  ///< i64[count], from 0 to 9
};

/// Reads the part "train" or "t10k" from IDX files, gzipped or not.
LabelledImages read_fashion_mnist(const std::string& folder, const std::string& part);

}  // namespace example
