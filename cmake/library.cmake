# The library target, weft::weft.

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(hwy 1.0 REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
# libzip's own package file insists on its command-line tools.
find_library(WEFT_ZIP_LIBRARY zip REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

set(weft_floors core ops backends autograd io nn)

# Headers are included as <weft/floor/...>, in the build tree as when installed.
set(weft_include_dir ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${weft_include_dir}/weft)
foreach(entry IN LISTS weft_floors ITEMS weft.h eigen.h)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${weft_include_dir}/weft/${entry} SYMBOLIC)
endforeach()

add_library(weft)
add_library(weft::weft ALIAS weft)
weft_configure(weft)
weft_precompile(weft <weft/core/plan/schedule.h> <weft/ops/builtin.h>)
set_target_properties(weft PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${weft_include_dir}>)
target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> hwy::hwy spdlog::spdlog ${WEFT_ZIP_LIBRARY}
                                   $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> OpenMP::OpenMP_CXX)
# Our Eigen has a namespace of its own, so that it cannot collide with a user's of another version or other flags.
target_compile_definitions(weft PRIVATE Eigen=WeftEigen EIGEN_DONT_PARALLELIZE)
if(NOT PROJECT_IS_TOP_LEVEL)
  # The flags of a project that includes this one reach it too, and NaNs must keep their meaning.
  target_compile_options(weft PRIVATE -fno-fast-math)
endif()
# A product is rounded before it is added, unless a kernel asks for a fused multiply-add.
target_compile_options(weft PRIVATE -ffp-contract=off -fno-math-errno -fno-semantic-interposition)
# A project that includes this one and names no build type gets fast kernels all the same.
target_compile_definitions(weft PRIVATE $<$<CONFIG:>:NDEBUG>)

# Code without inner loops gets -O1, which builds much faster.
set(is_release $<OR:$<CONFIG:Release>,$<CONFIG:>>)
target_compile_options(weft PRIVATE $<${is_release}:-O1>)

# weft_sources([INNER_LOOPS] GLOBS...) adds sources to the library.
function(weft_sources)
  cmake_parse_arguments(PARSE_ARGV 0 has INNER_LOOPS "" "")
  list(TRANSFORM has_UNPARSED_ARGUMENTS PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE globs)
  file(GLOB files CONFIGURE_DEPENDS ${globs})
  target_sources(weft PRIVATE ${files})
  if(has_INNER_LOOPS)
    # A precompiled header serves only the level that it was made at.
    set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS $<${is_release}:-O2> SKIP_PRECOMPILE_HEADERS ON)
  else()
    weft_merge_sources(weft ${files})
  endif()
endfunction()

weft_sources(core/*.cc core/*/*.cc core/*/*/*.cc ops/*.cc ops/*/*.cc backends/*.cc backends/loops/*.cc autograd/*.cc
             autograd/*/*.cc io/*.cc io/tensors/*.cc io/graph/*.cc io/c/*.cc nn/*.cc nn/*/*.cc)
weft_sources(backends/cpu/*.cc backends/cpu/nests/*.cc backends/cpu/passes/*.cc backends/machine/*.cc backends/scalars/*.cc)
weft_sources(INNER_LOOPS backends/cpu/kernels/*.cc backends/cpu/linalg/*.cc backends/cpu/products/*.cc backends/cpu/simd/*.cc
             backends/cpu/winograd/*.cc)
# Vector loops are built for AVX-512, AVX2 and the baseline. Their loops index fixed-size vectors, which rules out SVE.
target_compile_definitions(weft PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_path(WEFT_XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
  target_include_directories(weft SYSTEM PRIVATE ${WEFT_XBYAK_INCLUDE_DIR})
  target_compile_definitions(weft PRIVATE Xbyak=WeftXbyak)
  weft_sources(backends/machine/x86/*.cc)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(WEFT_VIXL REQUIRED vixl)
  target_include_directories(weft SYSTEM PRIVATE ${WEFT_VIXL_INCLUDE_DIRS})
  target_compile_options(weft PRIVATE ${WEFT_VIXL_CFLAGS_OTHER})
  target_link_libraries(weft PRIVATE ${WEFT_VIXL_LINK_LIBRARIES})
  # Every such CPU has NEON. With dispatch at run time, Highway 1.0 would take it only beside the optional crypto extension.
  target_compile_definitions(weft PRIVATE TOOLCHAIN_MISS_SYS_AUXV_H)
  weft_sources(backends/machine/arm/*.cc)
else()
  weft_sources(backends/machine/other/*.cc)
endif()

if(WEFT_ONLY_THIS_CPU)
  target_compile_definitions(weft PRIVATE HWY_COMPILE_ONLY_STATIC)
  target_compile_options(weft PRIVATE -march=native)
endif()

if(WEFT_WITH_ONEDNN)
  # Debian's dnnl-config.cmake insists on OpenCL's development files, which the CPU engine does not need.
  find_path(WEFT_ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp)
  find_library(WEFT_ONEDNN_LIBRARY dnnl)
endif()
if(WEFT_WITH_ONEDNN AND WEFT_ONEDNN_INCLUDE_DIR AND WEFT_ONEDNN_LIBRARY)
  set(WEFT_HAS_ONEDNN ON)
  weft_sources(backends/onednn/*.cc)
  target_include_directories(weft SYSTEM PRIVATE ${WEFT_ONEDNN_INCLUDE_DIR})
  target_link_libraries(weft PRIVATE ${WEFT_ONEDNN_LIBRARY})
  set_property(SOURCE backends/compile.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_ONEDNN)
endif()
