# Settings that all of the project's own targets share.

function(weft_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
  # GCC 12 reports overlaps and bounds that cannot occur inside std::string and std::vector (its bugs 105329, 107852).
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  # On Arm it also remarks on a change of ABI in GCC 10.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
endfunction()

# weft_precompile(TARGET [HEADERS...]) takes about 40% off the build of a target with many sources.
function(weft_precompile target)
  if(WEFT_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <complex> <deque> <filesystem> <functional>
      <map> <memory> <mutex> <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector> ${ARGN})
  endif()
endfunction()

# weft_merge_sources(TARGET SOURCES...) compiles those of each folder as one, so that they share their headers and
# templates. That halves a build, and means that helpers in one folder need names of their own.
function(weft_merge_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEFT_PRECOMPILE_HEADERS} UNITY_BUILD_MODE GROUP)
  # GCC takes each merged source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    cmake_path(GET name PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
endfunction()

# weft_program(NAME SOURCES... [LINK LIBRARIES...]) builds bin/NAME.
function(weft_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" LINK)
  add_executable(${name} ${program_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE weft::weft ${program_LINK})
  weft_configure(${name})
  # Programs spend their time in the library, and -O1 builds much faster.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# weft_program_library(NAME HEADER_FOLDER SOURCES...) holds what several programs share.
function(weft_program_library name header_folder)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${header_folder})
  target_link_libraries(${name} PUBLIC weft::weft)
  weft_configure(${name})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
