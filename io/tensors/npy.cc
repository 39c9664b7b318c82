#include "weft/io/tensors/npy.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "weft/core/tensor/strides.h"
#include "weft/io/tensors/stored_tensor.h"

namespace weft {
namespace {

constexpr int64_t max_npy_header_bytes = 1 << 16;
constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's code for any dtype but bf16: a letter for its kind, and its bytes.
std::string npy_name(DType dtype) { return short_name(dtype)[0] + std::to_string(size_of(dtype)); }

/// Reads the few Python literals that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  void expect(std::string_view token) { require(accept(token), "its header lacks a \"{}\"", token); }

  std::string_view text() {
    const char quote = accept("\"") ? '"' : (expect("'"), '\'');
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }
  bool flag() { return accept("True") || (expect("False"), false); }
  Sizes sizes() {
    Sizes sizes;
    for (expect("("); !accept(")"); accept(",")) {
      require(std::ssize(sizes) < max_rank, "it has more than {} axes", max_rank);
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      require(error == std::errc(), "its shape is not a list of sizes");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2's long.
    }
    return sizes;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  std::string_view rest_;
};

struct Header {
  DType dtype;
  bool big_endian, fortran_order;
  Sizes sizes;
};

DType dtype_named(std::string_view description) {
  const std::string_view name = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  require(!name.starts_with('O'), "it holds pickled Python objects, not numbers");
  for (const DType dtype : all_dtypes) {
    if (dtype != bf16 && npy_name(dtype) == name) return dtype;
  }
  fail("Weft lacks its dtype, {}. Convert it with NumPy's astype", description);
}

Header parse_header(Literals literals) {
  std::optional<std::string_view> description;
  std::optional<bool> fortran_order;
  std::optional<Sizes> sizes;
  for (literals.expect("{"); !literals.accept("}"); literals.accept(",")) {
    const std::string_view key = literals.text();
    literals.expect(":");
    if (key == "descr") {
      require(!literals.accept("["), "it holds records, not numbers");
      description = literals.text();
    } else if (key == "fortran_order") {
      fortran_order = literals.flag();
    } else {
      require(key == "shape", "its header has the unknown key \"{}\"", key);
      sizes = literals.sizes();
    }
  }
  require(description && fortran_order && sizes, "its header needs a descr, a fortran_order and a shape");
  return {dtype_named(*description), description->starts_with('>'), *fortran_order, *sizes};
}

void swap_bytes(Tensor& tensor) {
  const int64_t width = size_of(real_dtype(tensor.dtype()));
  for (auto rest = tensor.bytes(); !rest.empty(); rest = rest.subspan(width)) std::ranges::reverse(rest.first(width));
}

/// The row-major tensor whose elements `stored` has with the first axis fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Sizes& sizes = stored.sizes();
  detail::Strides strides = detail::row_major_strides({sizes.rbegin(), sizes.rend()});
  std::ranges::reverse(strides);
  Tensor tensor = Tensor::uninitialized(stored.dtype(), sizes);
  const int64_t width = size_of(stored.dtype());
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const int64_t place = detail::offset_at(i, sizes, strides, std::ssize(sizes));
    std::copy_n(&stored.bytes()[place * width], width, &tensor.bytes()[i * width]);
  }
  return tensor;
}

}  // namespace

Tensor detail::read_npy(InputFile file) {
  const std::string start = file.read_text(std::ssize(magic));
  require(!start.starts_with("PK"), "it is a zip archive, as an npz file is. Read that with load_npz");
  require(start == magic, "it is not an npy file");
  const int major = detail::read_integer<uint8_t>(file), minor = detail::read_integer<uint8_t>(file);
  require(major >= 1 && major <= 3 && minor == 0, "its version, {}.{}, is unknown", major, minor);
  const int64_t header_bytes = major == 1 ? detail::read_integer<uint16_t>(file) : detail::read_integer<uint32_t>(file);
  require(header_bytes <= max_npy_header_bytes, "its header of {} bytes is past the limit of {}", header_bytes,
          max_npy_header_bytes);
  const Header header = parse_header(Literals(file.read_text(header_bytes)));

  const int64_t extra = file.remaining() - detail::byte_count(header.dtype, header.sizes);
  require(extra >= 0, "it is cut short");
  require(extra == 0, "it has {} bytes after its array", extra);
  Tensor tensor = Tensor::uninitialized(header.dtype, header.sizes);
  file.read(tensor.bytes());
  if (header.dtype == boolean) make_bools(tensor.bytes());
  if (header.big_endian) swap_bytes(tensor);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

Tensor load_npy(const std::string& path) {
  return detail::in_context("cannot read " + path, [&] { return detail::read_npy(detail::InputFile(path)); });
}

std::string detail::npy_header(const std::string& path, const Tensor& tensor) {
  require(tensor.dtype() != bf16, "cannot write {}: npy lacks {}", path, tensor.dtype());
  std::vector<std::string> sizes;
  for (const int64_t size : tensor.sizes()) sizes.push_back(std::to_string(size));
  std::string header = detail::message("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                       size_of(tensor.dtype()) == 1 ? "|" : "<", npy_name(tensor.dtype()),
                                       detail::join(sizes), sizes.size() == 1 ? "," : "");
  // Spaces and a newline bring the data to a multiple of 64 bytes.
  const size_t before_header = magic.size() + 4;
  header += std::string(63 - (before_header + header.size()) % 64, ' ') + '\n';
  return std::string(magic) +
         std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)} + header;
}

void save_npy(const std::string& path, const Tensor& tensor) {
  detail::write_file(path, {detail::bytes_of(detail::npy_header(path, tensor)), tensor.bytes()});
}

}  // namespace weft
