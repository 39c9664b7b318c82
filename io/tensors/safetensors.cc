#include "weft/io/tensors/safetensors.h"

#include <algorithm>
#include <optional>

#include "weft/io/json.h"
#include "weft/io/tensors/stored_tensor.h"

namespace weft {
namespace {

using detail::Json;

constexpr uint64_t max_header_bytes = 100'000'000;
constexpr int64_t max_nesting = 64;
constexpr std::string_view metadata_key = "__metadata__";

/// The format's name for any dtype but c128.
std::string safetensors_name(DType dtype) { return detail::capitals(std::string(short_name(dtype))); }

/// What the header says of one tensor.
struct Entry {
  std::string name;
  std::optional<std::string> dtype{};
  std::optional<Sizes> sizes{}, offsets{};

  std::optional<DType> known_dtype() const {
    const auto* found = std::ranges::find(all_dtypes, dtype.value_or(""), safetensors_name);
    return found != all_dtypes.end() && *found != c128 ? std::optional(*found) : std::nullopt;
  }
};

/// Takes the header apart as it is parsed. A JSON tree would hide repeated names, and could be far larger than the
/// file.
class HeaderReader : public Json::json_sax_t {
 public:
  std::vector<Entry> entries;
  Metadata metadata;

 private:
  enum Depth { outside, in_header, in_entry, in_field };

  bool key(std::string& key) override {
    if (depth_ <= in_entry) (depth_ == in_header ? name_ : field_) = std::move(key);
    return true;
  }
  bool start_object(size_t /*count*/) override {
    if (depth_ >= in_entry) skip();
    if (depth_ == in_header && name_ != metadata_key) entries.push_back({name_});
    ++depth_;
    return true;
  }
  bool end_object() override {
    if (--depth_ == in_header && name_ != metadata_key) {
      const Entry& entry = entries.back();
      require(entry.dtype && entry.sizes && entry.offsets && entry.offsets->size() == 2,
              "\"{}\" needs a dtype, a shape and two data_offsets", name_);
    }
    return true;
  }
  bool start_array(size_t /*count*/) override {
    if (depth_ == in_entry && in_tensor("shape")) {
      list_ = &entries.back().sizes.emplace();
    } else if (depth_ == in_entry && in_tensor("data_offsets")) {
      list_ = &entries.back().offsets.emplace();
    } else {
      skip();
    }
    ++depth_;
    return true;
  }
  bool end_array() override {
    list_ = nullptr;
    --depth_;
    return true;
  }
  bool number_unsigned(uint64_t number) override {
    if (list_ == nullptr || !std::in_range<int64_t>(number)) return skip();
    require(std::ssize(*list_) < max_rank, "the {} of \"{}\" has more than {} numbers", field_, name_, max_rank);
    list_->push_back(static_cast<int64_t>(number));
    return true;
  }
  bool string(std::string& text) override {
    if (depth_ == in_entry && name_ == metadata_key) {
      metadata[field_] = std::move(text);
    } else if (depth_ == in_entry && field_ == "dtype") {
      entries.back().dtype = std::move(text);
    } else {
      skip();
    }
    return true;
  }
  bool null() override { return (depth_ == in_header && name_ == metadata_key) || skip(); }
  bool boolean(bool /*value*/) override { return skip(); }
  bool number_integer(int64_t /*number*/) override { return skip(); }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return skip(); }
  bool binary(Json::binary_t& /*bytes*/) override { return skip(); }
  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail("its header is not JSON, from byte {}", position);
  }

  bool in_tensor(std::string_view field) const { return name_ != metadata_key && field_ == field; }

  /// Passes over a value, which is allowed only in a field of a tensor that the format does not define.
  bool skip() const {
    require(depth_ > outside, "its header is not a JSON object");
    require(depth_ > in_header, "\"{}\" is not a JSON object", name_);
    require(depth_ < max_nesting, "its header is nested more than {} deep", max_nesting);
    require(name_ != metadata_key, "the metadata \"{}\" is not text", field_);
    require(field_ != "dtype" && field_ != "shape" && field_ != "data_offsets", "the {} of \"{}\" is not valid", field_,
            name_);
    return true;
  }

  int64_t depth_ = outside;
  std::string name_, field_;
  Sizes* list_ = nullptr;
};

/// Sorts the entries by place, and checks that they cover the data exactly.
void check_layout(std::vector<Entry>& entries, int64_t data_bytes) {
  std::ranges::sort(entries, {}, &Entry::offsets);
  int64_t end = 0;
  for (const Entry& entry : entries) {
    const auto& [name, dtype_name, sizes, offsets] = entry;
    require(offsets->front() == end, "\"{}\" starts at byte {} of the data, not at {}", name, offsets->front(), end);
    const std::optional<DType> dtype = entry.known_dtype();
    const int64_t bytes = dtype ? detail::byte_count(*dtype, *sizes) : std::max<int64_t>(offsets->back() - end, 0);
    require(offsets->back() - end == bytes, "\"{}\" takes {} bytes, but its data_offsets are {}", name, bytes,
            *offsets);
    end = offsets->back();
    require(end <= data_bytes, "it is cut short, within \"{}\"", name);
  }
  require(end == data_bytes, "it has {} bytes after its last tensor", data_bytes - end);
}

/// `shown` is what a tensor that cannot be read calls the file.
OpenSafetensors read_single(detail::InputFile file, const std::string& shown) {
  const auto header_bytes = detail::read_integer<uint64_t>(file);
  require(static_cast<uint32_t>(header_bytes) != 0x04034b50 || header_bytes <= max_header_bytes,
          "it is a zip archive, as torch.save writes. Save it with safetensors.torch.save_file");
  require(header_bytes <= max_header_bytes,
          "it is not a safetensors file: its header would take {} bytes, of at most {}", header_bytes,
          max_header_bytes);
  HeaderReader header;
  Json::sax_parse<std::string, Json::json_sax_t>(file.read_text(static_cast<int64_t>(header_bytes)), &header);
  check_layout(header.entries, file.remaining());

  OpenSafetensors contents{{}, std::move(header.metadata)};
  const auto shared = std::make_shared<const detail::InputFile>(std::move(file));
  for (const Entry& entry : header.entries) {
    const std::optional<DType> dtype = entry.known_dtype();
    const int64_t start = static_cast<int64_t>(sizeof(header_bytes) + header_bytes) + entry.offsets->front();
    const auto read = [=](int64_t offset, std::span<std::byte> bytes) {
      try {
        shared->read_at(start + offset, bytes);
      } catch (const Error& error) {
        fail("cannot read {}: {}", shown, error.what());
      }
      if (dtype == boolean) detail::make_bools(bytes);
    };
    StoredTensor tensor{{dtype.value_or(u8), shape_of(*entry.sizes)}, read};
    if (!dtype)
      tensor.problem =
          detail::message("\"{}\" in {} has the dtype {}, which Weft lacks", entry.name, shown, *entry.dtype);
    require(contents.tensors.emplace(entry.name, tensor).second, "\"{}\" is there twice", entry.name);
  }
  return contents;
}

/// A tensor that several shards hold comes from the one that the index names.
OpenSafetensors read_sharded(detail::InputFile file, const std::string& path) {
  const Json index = detail::parse_json(file.read_text(file.remaining()));
  const Json& places = detail::member(index, "weight_map");
  require(places.is_object(), "its weight_map is not a JSON object");
  OpenSafetensors all;
  std::map<std::string, OpenSafetensors> shards;  // By real path, so that no file is read twice.
  for (const auto& place : places.items()) {
    const std::string& shard_name = detail::text_from(place.value());
    detail::in_context(detail::message("its shard \"{}\"", shard_name), [&] {
      const auto [shard, is_new] = shards.try_emplace(detail::file_beside(path, shard_name));
      if (is_new) shard->second = read_single(detail::InputFile(shard->first), shard_name);
      require(shard->second.tensors.contains(place.key()), "it lacks \"{}\"", place.key());
      all.tensors.insert(shard->second.tensors.extract(place.key()));
    });
  }
  for (auto& [real_path, shard] : shards) {
    all.metadata.merge(shard.metadata);
    for (const auto& [name, tensor] : shard.tensors) {
      require(all.tensors.emplace(name, tensor).second || places.contains(name),
              "\"{}\" is in two of its shards, and it lists neither", name);
    }
  }
  return all;
}

using Ordered = std::vector<const NamedTensors::value_type*>;

std::string header_of(const Ordered& tensors, const Metadata& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header[std::string(metadata_key)] = metadata;
  size_t offset = 0;
  for (const auto* named : tensors) {
    const auto& [name, tensor] = *named;
    require(tensor.dtype() != c128, "\"{}\" is {}, which safetensors lacks", name, tensor.dtype());
    require(name != metadata_key, "a tensor may not be named {}", name);
    const size_t start = std::exchange(offset, offset + tensor.bytes().size());
    header[name] = {
        {"dtype", safetensors_name(tensor.dtype())}, {"shape", tensor.sizes()}, {"data_offsets", {start, offset}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  require(text.size() <= max_header_bytes, "its header would take more than {} bytes", max_header_bytes);
  return text;
}

}  // namespace

Tensor StoredTensor::load() const {
  if (!problem.empty()) return Tensor::unavailable(problem);
  Tensor tensor = Tensor::uninitialized(type.dtype, sizes_of(type.shape));
  read(0, tensor.bytes());
  return tensor;
}

Safetensors load_safetensors(const std::string& path) {
  auto [stored, metadata] = open_safetensors(path);
  Safetensors contents{{}, std::move(metadata)};
  for (const auto& [name, tensor] : stored) contents.tensors.emplace(name, tensor.load());
  return contents;
}

OpenSafetensors open_safetensors(const std::string& path) {
  return detail::in_context("cannot read " + path, [&] {
    return (path.ends_with(".json") ? read_sharded : read_single)(detail::InputFile(path), path);
  });
}

void save_safetensors(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  // The widest elements come first, so that each tensor is aligned for readers that map the file.
  Ordered ordered;
  for (const auto& named : tensors) ordered.push_back(&named);
  std::string header;
  try {
    std::ranges::stable_sort(ordered, std::greater(), [](const auto* named) { return size_of(named->second.dtype()); });
    header = header_of(ordered, metadata);
  } catch (const Json::type_error&) {
    fail("cannot write {}: a name or the metadata is not UTF-8", path);
  } catch (const Error& error) {
    fail("cannot write {}: {}", path, error.what());
  }
  const uint64_t header_bytes = header.size();
  std::vector<detail::Bytes> pieces{std::as_bytes(std::span(&header_bytes, 1)), detail::bytes_of(header)};
  for (const auto* named : ordered) pieces.push_back(named->second.bytes());
  detail::write_file(path, pieces);
}

}  // namespace weft
