#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include <sys/resource.h>
#include <sys/stat.h>

#include "scratch.h"
#include "testing.h"
#include "weft/io/file.h"
#include "weft/ops/rules.h"

using namespace weft;
using namespace weft::testing;
using namespace std::string_literals;
using detail::read_file;

namespace {

Tensor counting(DType dtype) { return evaluate(reshape(arange(Graph(), 24), {2, 3, 4})).to(dtype); }

std::string little_endian(uint64_t number, size_t bytes) { return {reinterpret_cast<const char*>(&number), bytes}; }

std::string safetensors_bytes(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string npy_bytes(const std::string& header, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + little_endian(header.size(), 2) + header + data;
}

}  // namespace

TEST_CASE("safetensors: reads what PyTorch wrote") {
  const auto [tensors, metadata] = load_safetensors(fixture("io/fixtures/dtypes.safetensors"));
  for (const DType dtype : all_dtypes) {
    if (dtype != c128) check_close(tensors.at(to_string(dtype)), counting(dtype), 0);
  }
  check_close(tensors.at("scalar"), Tensor::full(f32, {}, 2.5), 0);
  CHECK(tensors.at("empty").sizes() == Sizes{2, 0});
  CHECK(metadata == Metadata{{"format", "pt"}});
}

TEST_CASE("safetensors: what is saved comes back") {
  const Scratch scratch;
  Safetensors saved = load_safetensors(fixture("io/fixtures/dtypes.safetensors"));
  saved.tensors["a \"name\"\n{}é"] = counting(u8);
  saved.metadata["\\"] = "\t";
  save_safetensors(scratch / "a", saved.tensors, saved.metadata);
  const Safetensors loaded = load_safetensors(scratch / "a");
  CHECK(loaded.metadata == saved.metadata);
  REQUIRE(loaded.tensors.size() == saved.tensors.size());
  for (const auto& [name, tensor] : saved.tensors) check_close(loaded.tensors.at(name), tensor, 0);

  save_safetensors(scratch / "empty", {});
  CHECK(load_safetensors(scratch / "empty").tensors.empty());
  check_mentions(error_of([&] { save_safetensors(scratch / "a", {{"z", counting(c128)}}); }), {"\"z\"", "complex128"});
  check_mentions(error_of([&] { save_safetensors(scratch / "a", {{"\xff", counting(u8)}}); }), {"UTF-8"});
  check_mentions(error_of([&] { save_safetensors(scratch / "a", {{"__metadata__", counting(u8)}}); }), {"named"});
}

TEST_CASE("safetensors: unaligned data, spaces, unknown fields and any true byte are fine") {
  const std::string header = R"( {"__metadata__": null,
      "b": {"dtype": "I16", "note": {"shape": [null, -1]}, "shape": [], "data_offsets": [1, 3]},
      "a": {"dtype": "BOOL", "shape": [1], "data_offsets": [0, 1]}} )";
  const NamedTensors tensors = load_safetensors(Scratch().write("a", safetensors_bytes(header, "\xff\2\1"))).tensors;
  CHECK(tensors.at("a").bytes()[0] == std::byte{1});
  CHECK(tensors.at("b").item<int>() == 258);
}

TEST_CASE("safetensors: a bad file is refused with the cause") {
  const Scratch scratch;
  const auto entry = [](const std::string& dtype, const std::string& shape, const std::string& offsets) {
    return R"("a": {"dtype": ")" + dtype + R"(", "shape": )" + shape + R"(, "data_offsets": )" + offsets + "}";
  };
  const auto file = [](const std::string& entries, const std::string& data = "x") {
    return safetensors_bytes("{" + entries + "}", data);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "cut short"},
      {little_endian(1000, 8) + "{}", "cut short"},
      {little_endian(100'000'001, 8), "at most 100000000"},
      {"PK\3\4\0\0\b\b"s, "torch.save"},
      {safetensors_bytes("{"), "not JSON"},
      {safetensors_bytes(std::string(100'000, '[')), "not a JSON object"},
      {file(R"("a": 1)"), "\"a\" is not a JSON object"},
      {file(R"("a": {"dtype": "U8"})"), "needs a dtype, a shape"},
      {file(R"("__metadata__": {"epoch": 1})"), "\"epoch\" is not text"},
      {file(entry("U16", "[1]", "[0, 2]")), "cut short"},
      {file(entry("U8", "[-1]", "[0, 1]")), "shape of \"a\""},
      {file(entry("U8", "[[1]]", "[0, 1]")), "shape of \"a\""},
      {file(entry("U8", "[1]", "[0, 18446744073709551615]")), "data_offsets of \"a\""},
      {file(entry("U8", "[2]", "[0, 1]")), "takes 2 bytes"},
      {file(entry("U8", "[1]", "[1, 2]"), "xx"), "starts at byte 1"},
      {file(entry("U8", "[1]", "[0, 1]"), "xx"), "1 bytes after"},
      {file(entry("U8", "[1000000000000]", "[0, 1000000000000]")), "cut short"},
      {file(entry("U8", "[4294967296, 4294967296]", "[0, 0]"), ""), "4294967296"},
      {file(entry("U8", "[1]", "[0, 1]") + "," + entry("U8", "[1]", "[1, 2]"), "xx"), "twice"}};
  for (const auto& bad : cases) {
    check_mentions(error_of([&] { load_safetensors(scratch.write("bad", bad.first)); }), {scratch / "bad", bad.second});
  }
  check_mentions(error_of([&] { load_safetensors(scratch / "absent"); }), {"absent", "No such file"});
  check_mentions(error_of([&] { load_safetensors(scratch / ""); }), {"not a regular file"});
}

TEST_CASE("safetensors: a dtype that Weft lacks is an error only where its tensor is used") {
  const Scratch scratch;
  const std::string header = R"({"mask": {"dtype": "F8_E4M3", "shape": [3], "data_offsets": [0, 3]},
                                 "weight": {"dtype": "F32", "shape": [1, 1], "data_offsets": [3, 7]}})";
  const std::string path = scratch.write("a", safetensors_bytes(header, "abc\0\0\0\x40"s));
  NamedTensors tensors = load_safetensors(path).tensors;
  const nn::Linear line(1, 1, Rng(0), {.bias = false});
  CHECK(line.load_state_dict(tensors, {.strict = false}).extra == std::vector<std::string>{"mask"});
  CHECK(line.weight.value().item<float>() == 2);

  const std::vector<std::string> cause{"\"mask\"", path, "F8_E4M3"};
  check_mentions(error_of([&] { tensors.at("mask").to(f32); }), cause);
  check_mentions(error_of([&] { save_safetensors(scratch / "b", tensors); }), cause);
  check_mentions(error_of([&] { line.load_state_dict({{"weight", tensors.at("mask")}}, {.strict = false}); }), cause);
}

TEST_CASE("safetensors: an index gathers the shards in its folder") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const auto number = [](int value) { return Tensor::full(i32, {}, value); };
  fs::create_directories(scratch / "model/parts");
  save_safetensors(scratch / "model/1", {{"a", number(1)}, {"b", number(-1)}, {"unlisted", number(3)}},
                   {{"format", "pt"}});
  save_safetensors(scratch / "model/parts/2", {{"b", number(2)}});
  const auto index = [&](const std::string& shard, const std::string& name = "b") {
    return scratch.write(
        "model/model.safetensors.index.json",
        R"({"metadata": {"total_size": 12}, "weight_map": {"a": "1", ")" + name + R"(": ")" + shard + "\"}}");
  };
  const auto [tensors, metadata] = load_safetensors(index("parts/2"));
  REQUIRE(tensors.size() == 3);
  CHECK(tensors.at("a").item<int>() == 1);
  CHECK(tensors.at("b").item<int>() == 2);
  CHECK(tensors.at("unlisted").item<int>() == 3);
  CHECK(metadata == Metadata{{"format", "pt"}});

  // As in Hugging Face's cache.
  fs::create_directories(scratch / "snapshot");
  fs::create_symlink(index("1"), scratch / "snapshot/index.json");
  fs::create_symlink("../model/1", scratch / "snapshot/1");
  CHECK(load_safetensors(scratch / "snapshot/index.json").tensors.at("b").item<int>() == -1);

  save_safetensors(scratch / "outside", {{"b", number(4)}});
  fs::create_symlink("../outside", scratch / "model/link");
  for (const std::string& shard : {"../outside"s, "parts/../../outside"s, scratch / "outside", "link"s}) {
    check_mentions(error_of([&] { load_safetensors(index(shard)); }), {"index.json", shard, "outside the model's"});
  }
  check_mentions(error_of([&] { load_safetensors(index("absent")); }), {"shard \"absent\"", "No such file"});
  check_mentions(error_of([&] { load_safetensors(index("parts/2", "c")); }), {"parts/2", "lacks \"c\""});
  check_mentions(error_of([&] { load_safetensors(scratch.write("config.json", "{}")); }), {"weight_map"});
}

TEST_CASE("npy: reads what NumPy wrote, and writes the same bytes") {
  const std::map<std::string, DType> files{{"plain", f32},     {"fortran", f64},   {"big_endian", i16},
                                           {"version_2", f16}, {"version_3", f16}, {"big_endian_fortran", c64}};
  for (const auto& [name, dtype] : files)
    check_close(load_npy(fixture("io/fixtures/" + name + ".npy")), counting(dtype), 0);
  const Scratch scratch;
  save_npy(scratch / "a.npy", counting(f32));
  CHECK(read_file(scratch / "a.npy") == read_file(fixture("io/fixtures/plain.npy")));
}

TEST_CASE("npy: what is saved comes back") {
  const Scratch scratch;
  for (const DType dtype : all_dtypes) {
    if (dtype == bf16) continue;
    for (const Tensor& tensor : {counting(dtype).reshaped({24}), Tensor::full(dtype, {}, 1), Tensor(dtype, {2, 0})}) {
      save_npy(scratch / "a.npy", tensor);
      check_close(load_npy(scratch / "a.npy"), tensor, 0);
    }
  }
  check_mentions(error_of([&] { save_npy(scratch / "a.npy", counting(bf16)); }), {"bfloat16"});
}

TEST_CASE("npy: a bad file is refused with the cause") {
  const Scratch scratch;
  const auto file = [](const std::string& description, const std::string& shape, const std::string& data = "") {
    return npy_bytes("{'descr': " + description + ", 'fortran_order': False, 'shape': " + shape + "}", data);
  };
  CHECK(load_npy(scratch.write("old.npy", file("\"u1\"", "(1L,)", "a"))).item<int>() == 'a');
  const std::vector<std::pair<std::string, std::string>> cases{{"1,2,3\n4,5,6\n", "not an npy file"},
                                                               {"PK\3\4----", "npz"},
                                                               {"\x93NUMPY\4\0"s, "4.0"},
                                                               {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "limit"},
                                                               {npy_bytes("{'descr': '<f4"), "lacks"},
                                                               {npy_bytes("{}"), "needs a descr"},
                                                               {file("'|O'", "(1,)"), "pickled"},
                                                               {file("[('a', '<f4')]", "(1,)"), "records"},
                                                               {file("'<u4'", "(1,)"), "<u4"},
                                                               {file("'<f4'", "(-1,)"), "negative"},
                                                               {file("'<f4'", "(x,)"), "shape"},
                                                               {file("'<f4'", "(1000000000000,)"), "cut short"},
                                                               {file("'|u1'", "()", "xx"), "1 bytes after"}};
  for (const auto& bad : cases) {
    check_mentions(error_of([&] { load_npy(scratch.write("bad", bad.first)); }), {scratch / "bad", bad.second});
  }
}

TEST_CASE("files: a write that runs out of room leaves the old file, and nothing else") {
  const Scratch scratch;
  const std::string path = scratch.write("a", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string error = error_of([&] { save_npy(path, Tensor(f32, {1000})); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  check_mentions(error, {"cannot write " + path, "too large"});
  CHECK(read_file(path) == "old");
  CHECK(!std::filesystem::exists(path + ".partial"));
  check_mentions(error_of([&] { scratch.write("absent/a", ""); }), {"absent/a", "No such file"});
}

TEST_CASE("files: a write keeps links and permissions, and takes over what a killed writer left") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const auto private_to_owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(scratch.write("a", "old"), private_to_owner);
  scratch.write("a.partial", "a longer remnant");
  fs::create_symlink("a", scratch / "link");
  scratch.write("link", "new");
  CHECK(read_file(scratch / "a") == "new");
  CHECK(fs::status(scratch / "a").permissions() == private_to_owner);
  CHECK(!fs::exists(scratch / "a.partial"));
}

TEST_CASE("files: a write changes nothing through what lies at its partial name") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const std::string other = scratch.write("other", "kept");
  fs::create_symlink(other, scratch / "soft.partial");
  fs::create_symlink("unborn", scratch / "dangling.partial");
  fs::create_hard_link(other, scratch / "hard.partial");
  REQUIRE(mkfifo((scratch / "pipe.partial").c_str(), 0600) == 0);
  for (const char* name : {"soft", "dangling", "hard", "pipe"}) {
    CHECK(read_file(scratch.write(name, "new")) == "new");
    CHECK(!fs::is_symlink(scratch / name));
  }
  CHECK(read_file(other) == "kept");
  CHECK(!fs::exists(scratch / "unborn"));
  fs::create_directory(scratch / "folder.partial");
  check_mentions(error_of([&] { scratch.write("folder", ""); }), {"folder.partial is in the way"});
}

TEST_CASE("files: a write follows links to a file that is not there yet") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  fs::create_directory(scratch / "disk");
  fs::create_symlink("disk/second", scratch / "first");
  fs::create_symlink("file", scratch / "disk/second");
  scratch.write("first", "new");
  CHECK(fs::is_symlink(scratch / "first"));
  CHECK(read_file(scratch / "disk/file") == "new");
  fs::create_symlink("circle", scratch / "circle");
  check_mentions(error_of([&] { scratch.write("circle", ""); }), {"circle", "symbolic links"});
}

TEST_CASE("files: a read-only file is not replaced") {
  const Scratch scratch;
  const std::string path = scratch.write("best", "old");
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  const Value x = Graph().input("x", f32, {});
  check_mentions(error_of([&] { save_npy(path, Tensor()); }), {path, "read-only"});
  check_mentions(error_of([&] { save_safetensors(path, {}); }), {path, "read-only"});
  check_mentions(error_of([&] { save_graph(path, {{x}, {{"y", x}}}); }), {path, "read-only"});
  CHECK(read_file(path) == "old");
}

TEST_CASE("files: a Git LFS pointer is named for what it is") {
  const Scratch scratch;
  const std::string path = scratch.write(
      "model", "version https://git-lfs.github.com/spec/v1\noid sha256:" + std::string(64, 'a') + "\nsize 548105171\n");
  const std::string index = scratch.write("index.json", R"({"weight_map": {"a": "model"}})");
  check_mentions(error_of([&] { load_npy(path); }), {path, "Git LFS pointer"});
  check_mentions(error_of([&] { load_safetensors(path); }), {path, "Git LFS pointer"});
  check_mentions(error_of([&] { load_safetensors(index); }), {"shard \"model\"", "Git LFS pointer"});
  check_mentions(error_of([&] { load_graph(path); }), {path, "Git LFS pointer"});
}

TEST_CASE("files: writers of one file do not mix their bytes") {
  const Scratch scratch;
  const std::string a(300'000, 'a'), b(200'000, 'b');
  const auto write_often = [&](const std::string& bytes) {
    for (int i = 0; i < 20; ++i) {
      const std::string seen = read_file(scratch.write("file", bytes));
      CHECK((seen == a || seen == b));
    }
  };
  const std::jthread other(write_often, a);
  write_often(b);
}

TEST_CASE("npz: reads what NumPy wrote, and what is saved comes back") {
  const Scratch scratch;
  const NamedTensors arrays = load_npz(fixture("io/fixtures/compressed.npz"));
  save_npz(scratch / "a.npz", arrays);
  for (const NamedTensors& loaded : {arrays, load_npz(scratch / "a.npz")}) {
    CHECK(loaded.size() == 2);
    check_close(loaded.at("arr_0"), counting(i64), 0);
    check_close(loaded.at("größe"), counting(f32), 0);
  }
  check_mentions(error_of([&] { save_npz(scratch / "empty.npz", {}); }), {"no tensors"});
}

TEST_CASE("npz: a damaged file is refused") {
  const Scratch scratch;
  save_npz(scratch / "a.npz", {{"x", counting(f64)}});
  std::string bytes = read_file(scratch / "a.npz");
  std::ofstream(scratch / "short.npz") << bytes.substr(0, bytes.size() / 2);
  bytes[bytes.size() / 2] ^= 1;
  std::ofstream(scratch / "flipped.npz") << bytes;
  for (const char* name : {"short.npz", "flipped.npz"})
    check_mentions(error_of([&] { load_npz(scratch / name); }), {name});
}
