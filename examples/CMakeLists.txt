# Each folder with a main.cc is a program of that name. They use only the public API.
find_package(ZLIB REQUIRED)

file(GLOB common_sources CONFIGURE_DEPENDS common/*.cc)
weft_program_library(weft-examples-common . ${common_sources})
target_link_libraries(weft-examples-common PUBLIC CLI11::CLI11 PRIVATE ZLIB::ZLIB)

file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cc)
list(TRANSFORM mains REPLACE /main.cc "" OUTPUT_VARIABLE examples)
if(NOT TARGET weft::onnx)
  list(REMOVE_ITEM examples fine_tune)
endif()
foreach(example IN LISTS examples)
  file(GLOB sources CONFIGURE_DEPENDS ${example}/*.cc)
  weft_program(${example} ${sources} LINK weft-examples-common)
endforeach()

find_path(WEFT_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(WEFT_STB_LIBRARY stb REQUIRED)
target_include_directories(super_resolution SYSTEM PRIVATE ${WEFT_STB_INCLUDE_DIR})
target_link_libraries(super_resolution PRIVATE ${WEFT_STB_LIBRARY})

find_path(WEFT_UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
target_include_directories(char_gpt SYSTEM PRIVATE ${WEFT_UTFCPP_INCLUDE_DIR})

if(TARGET weft::mpi)
  target_link_libraries(fashion_mnist PRIVATE weft::mpi)
  target_compile_definitions(fashion_mnist PRIVATE WITH_MPI)
endif()

if(TARGET weft::onnx)
  target_link_libraries(fine_tune PRIVATE weft::onnx)
endif()
