#pragma once

// A pinhole camera with radial distortion, written once for any number type.

#include <array>
#include <cmath>

namespace weft::bench {

/// The camera is an angle-axis rotation, a translation, a focal length and two terms of distortion.
struct Reprojection {
  double seen_x, seen_y;

  template <class T>
  bool operator()(const T* camera, const T* point, T* residual) const {
    using std::cos, std::sin, std::sqrt;
    const T angle = sqrt(camera[0] * camera[0] + camera[1] * camera[1] + camera[2] * camera[2]);
    const T c = cos(angle), s = sin(angle), inverse = T(1.0) / angle;
    const std::array<T, 3> axis{camera[0] * inverse, camera[1] * inverse, camera[2] * inverse};
    const T along = (axis[0] * point[0] + axis[1] * point[1] + axis[2] * point[2]) * (T(1.0) - c);
    std::array<T, 3> moved;
    for (int i = 0; i < 3; ++i) {
      const int j = (i + 1) % 3, k = (i + 2) % 3;
      moved[i] = point[i] * c + (axis[j] * point[k] - axis[k] * point[j]) * s + axis[i] * along + camera[3 + i];
    }
    const T x = -moved[0] / moved[2], y = -moved[1] / moved[2], radius = x * x + y * y;
    const T scale = camera[6] * (1.0 + radius * (camera[7] + camera[8] * radius));
    residual[0] = scale * x - seen_x;
    residual[1] = scale * y - seen_y;
    return true;
  }
};

}  // namespace weft::bench
