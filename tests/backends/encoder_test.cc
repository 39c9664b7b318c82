// Every instruction set's code is read back by a disassembler, as this CPU may not be able to run it.

#include <cstdlib>
#include <fstream>
#include <sstream>

#include <weft/backends/machine/target.h>

#include "scratch.h"
#include "testing.h"

#ifdef __x86_64__
TEST_CASE("objdump reads each x86 operation as the instructions that it should be") {
  using namespace weft;
  using namespace detail::machine;
  struct Row {
    Opcode code;
    DType dtype;
    int16_t lanes;
    const char *avx512, *avx2;
  };
  const std::vector<Row> rows{
      {Opcode::load, f32, 3, "vmovups zmm1{k2}{z},ZMMWORD PTR [r9+r8*4+0x40]",
       "vmaskmovps ymm1,ymm1,YMMWORD PTR [r9+r8*4+0x40]"},
      {Opcode::broadcast, f64, 0, "vpbroadcastq zmm1,QWORD PTR [r9+r8*4+0x40]",
       "vpbroadcastq ymm1,QWORD PTR [r9+r8*4+0x40]"},
      {Opcode::store, f32, 7, "vmovups ZMMWORD PTR [r9+r8*4+0x40]{k2},zmm2", "vmovss DWORD PTR [r9+r8*4+0x58],xmm14"},
      {Opcode::load_flags, f64, 3, "vpmovzxbq zmm1{k2}{z},QWORD PTR [r9+r8*4+0x40]", "vpmovzxbq ymm1,xmm14"},
      {Opcode::store_flags, f32, 5, "vpmovdb XMMWORD PTR [r9+r8*4+0x40]{k2},zmm31",
       "vpextrb BYTE PTR [r9+r8*4+0x44],xmm14,0x0"},
      {Opcode::subtract, f64, 0, "vsubpd zmm1,zmm2,zmm3", "vsubpd ymm1,ymm2,ymm3"},
      {Opcode::divide, f32, 0, "vdivps zmm1,zmm2,zmm3", "vdivps ymm1,ymm2,ymm3"},
      {Opcode::floor, f32, 0, "vrndscaleps zmm1,zmm2,0x9", "vroundps ymm1,ymm2,0x9"},
      {Opcode::greater_of, f32, 0, "vmaxps zmm1,zmm2,zmm3", "vmaxps ymm1,ymm2,ymm3"},
      {Opcode::less, f64, 0, "vcmplt_oqpd k1,zmm2,zmm3", "vcmplt_oqpd ymm1,ymm2,ymm3"},
      {Opcode::not_equal, f32, 0, "vcmpneqps k1,zmm2,zmm3", "vcmpneqps ymm1,ymm2,ymm3"},
      {Opcode::select, f32, 0, "vpternlogd zmm1,zmm3,zmm4,0xca", "vblendvps ymm1,ymm4,ymm3,ymm2"},
      {Opcode::widen_upper, f64, 0, "vcvtps2pd zmm1,ymm31", "vcvtps2pd ymm1,xmm14"},
      {Opcode::narrow, f64, 0, "vcvtpd2ps ymm1,zmm2", "vcvtpd2ps xmm1,ymm2"},
      {Opcode::swap, f32, 4, "vshuff64x2 zmm1,zmm2,zmm2,0xb1", "vpermpd ymm1,ymm2,0x4e"}};
  const testing::Scratch folder;
  for (const Target& target : targets()) {
    Routine routine{target.vector_bytes, target.vector_bytes / 4, {Motion::strided}};
    for (const Row& row : rows) {
      const bool stores = row.code == Opcode::store || row.code == Opcode::store_flags;
      routine.operations.push_back(
          {row.code, row.dtype, row.lanes, stores ? Operation::absent : 1, {2, 3, 4}, {0, 64, 4}});
    }
    const std::vector<uint8_t> code = target.encode(routine, target);
    const std::string binary = folder / "code", listing = folder / "listing";
    std::ofstream(binary).write(reinterpret_cast<const char*>(code.data()), std::ssize(code));
    // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor)
    REQUIRE(std::system((detail::message("objdump -D -b binary -m i386:x86-64 -M intel '{}' | tr -s ' ' >'{}'", binary,
                                         listing))
                            .c_str()) == 0);
    const std::string text = (std::stringstream() << std::ifstream(listing).rdbuf()).str();
    CHECK(text.find("(bad)") == std::string::npos);
    for (const Row& row : rows) testing::check_mentions(text, {target.vector_bytes == 64 ? row.avx512 : row.avx2});
  }
}
#endif
