#include "weft/core/tensor/dtype.h"

#include "weft/core/error.h"

namespace weft {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::string_view short_name;
  int64_t bytes;
};

const DTypeFacts& facts_of(DType dtype) {
  static constexpr std::array<DTypeFacts, all_dtypes.size()> facts{{
      {"bool", "bool", 1},
      {"int8", "i8", 1},
      {"uint8", "u8", 1},
      {"int16", "i16", 2},
      {"int32", "i32", 4},
      {"int64", "i64", 8},
      {"float16", "f16", 2},
      {"bfloat16", "bf16", 2},
      {"float32", "f32", 4},
      {"float64", "f64", 8},
      {"complex64", "c64", 8},
      {"complex128", "c128", 16},
  }};
  return facts[static_cast<size_t>(dtype)];
}

}  // namespace

int64_t size_of(DType dtype) { return facts_of(dtype).bytes; }

std::string to_string(DType dtype) { return std::string(facts_of(dtype).name); }

DType parse_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes) {
    if (facts_of(dtype).name == name) return dtype;
  }
  fail("unknown dtype \"{}\"; the dtypes are {}", name, all_dtypes);
}

std::string_view short_name(DType dtype) { return facts_of(dtype).short_name; }

}  // namespace weft
