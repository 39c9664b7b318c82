# weft::onnx, which holds load_onnx and save_onnx. It is a library of its own, so that only its users need protobuf.

option(WEFT_WITH_ONNX "Build weft::onnx if ONNX and protobuf are found" ON)
if(WEFT_WITH_ONNX)
  find_package(Protobuf QUIET)
endif()
if(WEFT_WITH_ONNX AND Protobuf_FOUND)
  find_package(ONNX QUIET)
endif()
if(NOT WEFT_WITH_ONNX OR NOT ONNX_FOUND)
  message(STATUS "Building without ONNX")
  return()
endif()

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/io/onnx/*.cc)
add_library(weft-onnx ${onnx_sources})
add_library(weft::onnx ALIAS weft-onnx)
weft_configure(weft-onnx)
weft_precompile(weft-onnx <weft/weft.h>)
weft_merge_sources(weft-onnx ${onnx_sources})
set_target_properties(weft-onnx PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME onnx)
target_link_libraries(weft-onnx PUBLIC weft::weft PRIVATE onnx_proto)
# It only builds graphs, which is quick without optimisation.
target_compile_options(weft-onnx PRIVATE $<$<CONFIG:Release>:-O0>)
