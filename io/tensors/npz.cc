#include <deque>

#include <zip.h>

#include "weft/io/tensors/npy.h"
#include "weft/io/tensors/stored_tensor.h"

namespace weft {
namespace {

using ZipSource = std::unique_ptr<zip_source_t, void (*)(zip_source_t*)>;
using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

/// An archive in memory. It takes a share in the source.
Archive opened_archive(const ZipSource& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr, zip_discard);
  require(archive != nullptr, "it is not a zip archive, or it is cut short");
  zip_source_keep(source.get());
  return archive;
}

/// All that `read` gives. Memory is taken as the bytes come, whatever a header says.
template <class Read>
std::string drained(const Read& read) {
  std::string bytes;
  std::array<char, 1 << 16> piece;
  for (zip_int64_t count = 0; (count = read(piece.data(), piece.size())) != 0; bytes.append(piece.data(), count))
    require(count > 0, "it is damaged");
  return bytes;
}

}  // namespace

NamedTensors load_npz(const std::string& path) {
  const std::string bytes = detail::read_file(path);
  std::string name;
  try {
    const ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
    require(!bytes.empty(), "it is empty");
    const Archive archive = opened_archive(source, ZIP_RDONLY);
    NamedTensors tensors;
    for (zip_int64_t k = 0; k < zip_get_num_entries(archive.get(), 0); ++k) {
      const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive.get(), k, 0), zip_fclose);
      require(file != nullptr, "{}", zip_strerror(archive.get()));
      name = zip_get_name(archive.get(), k, ZIP_FL_ENC_RAW);
      std::string npy = drained([&](char* to, size_t count) { return zip_fread(file.get(), to, count); });
      const std::string key = name.ends_with(".npy") ? name.substr(0, name.size() - 4) : name;
      require(tensors.emplace(key, detail::read_npy(detail::InputFile(std::span(npy)))).second, "it is there twice");
    }
    return tensors;
  } catch (const Error& error) {
    fail("cannot read {}{}: {}", path, name.empty() ? "" : ", at " + name, error.what());
  } catch (const std::bad_alloc&) {
    fail("cannot read {}: out of memory", path);
  }
}

void save_npz(const std::string& path, const NamedTensors& tensors) {
  require(!tensors.empty(), "cannot write {}: there are no tensors", path);
  const ZipSource source(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::deque<std::string> files;
  Archive archive = opened_archive(source, ZIP_TRUNCATE);
  for (const auto& [name, tensor] : tensors) {
    std::string& npy = files.emplace_back(detail::npy_header(path, tensor));
    npy.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    require(name.find('\0') == std::string::npos, "cannot write {}: a name holds a zero byte", path);
    const zip_int64_t k = zip_file_add(archive.get(), (name + ".npy").c_str(),
                                       zip_source_buffer(archive.get(), npy.data(), npy.size(), 0), 0);
    require(k >= 0 && zip_set_file_compression(archive.get(), k, ZIP_CM_STORE, 0) == 0, "cannot write {}: {}", path,
            zip_strerror(archive.get()));
  }
  require(zip_close(archive.release()) == 0 && zip_source_open(source.get()) == 0, "cannot write {}: out of memory",
          path);
  const std::string bytes = drained([&](char* to, size_t count) { return zip_source_read(source.get(), to, count); });
  detail::write_file(path, {detail::bytes_of(bytes)});
}

}  // namespace weft
