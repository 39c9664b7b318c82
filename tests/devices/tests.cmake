set(check Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/conformance/check.py)
set(weft '$<TARGET_FILE:weft-command>')

# Building kernels takes nearly all of the time, so these tests take samples. docs/backends.md has the full runs.
if(WEFT_HAS_XPU)
  set_property(SOURCE devices/errors_test.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_XPU CL_TARGET_OPENCL_VERSION=120)
  target_include_directories(weft-tests SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
  conformance_test(xpu "--backend xpu" --every 61 ${cases})
  set(device_tests conformance/xpu)

  find_program(WEFT_OCLGRIND oclgrind)
  if(WEFT_OCLGRIND)
    file(GLOB device_cases conformance/cases/*.jsonl.gz)
    # Oclgrind cannot interpret some of the instructions that its optimizer makes.
    set(oclgrind "'${WEFT_OCLGRIND}' --build-options -cl-opt-disable --check-api --data-races --uniform-writes")
    add_test(NAME conformance/xpu-oclgrind
             COMMAND ${check} --run "${oclgrind} ${weft} eval --backend xpu" --native .* --only /float32|^signature --every 2 ${device_cases})
    set_tests_properties(conformance/xpu-oclgrind PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel:|Oclgrind|OCLGRIND")
    list(APPEND device_tests conformance/xpu-oclgrind)
  endif()
endif()

if(WEFT_HAS_CUDA)
  conformance_test(cuda-compiled "--backend cuda --compile-only" --compiled --every 11 ${cases})
  list(APPEND device_tests conformance/cuda-compiled)
endif()

if(WEFT_HAS_CUDA AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # One library stands in for all of NVIDIA's, under each of their names.
  set(stand_in_folder ${PROJECT_BINARY_DIR}/cuda-stand-in)
  add_library(weft-cuda-stand-in MODULE devices/stand_in/driver.cc devices/stand_in/modules.cc)
  weft_configure(weft-cuda-stand-in)
  set_target_properties(weft-cuda-stand-in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
  target_compile_options(weft-cuda-stand-in PRIVATE -O1)
  target_compile_definitions(weft-cuda-stand-in PRIVATE CXX="${CMAKE_CXX_COMPILER}")
  target_include_directories(weft-cuda-stand-in SYSTEM PRIVATE ${WEFT_NVRTC_INCLUDE_DIR})
  target_link_libraries(weft-cuda-stand-in PRIVATE ${CMAKE_DL_LIBS})
  if(WEFT_HAS_CUBLAS AND WEFT_HAS_CUDNN)
    target_sources(weft-cuda-stand-in PRIVATE devices/stand_in/libraries.cc)
    target_include_directories(weft-cuda-stand-in SYSTEM PRIVATE ${WEFT_CUBLAS_INCLUDE_DIR} ${WEFT_CUDNN_INCLUDE_DIR})
    set(takes_tf32 WEFT_TEST_TAKES_TF32=1)
  endif()
  file(MAKE_DIRECTORY ${stand_in_folder})
  foreach(library libcuda.so.1 ${WEFT_NVRTC_LIBRARY} ${WEFT_CUBLAS_LIBRARY} ${WEFT_CUDNN_LIBRARY})
    cmake_path(GET library FILENAME name)
    file(CREATE_LINK libweft-cuda-stand-in.so ${stand_in_folder}/${name} SYMBOLIC)
  endforeach()

  add_test(NAME devices/cuda-stand-in COMMAND weft-tests --source-file=*tests/devices/*)
  conformance_test(cuda-stand-in "--backend cuda" --every 67 ${cases})
  set_tests_properties(devices/cuda-stand-in conformance/cuda-stand-in PROPERTIES
                       ENVIRONMENT "WEFT_TEST_DEVICE=cuda;LD_LIBRARY_PATH=${stand_in_folder};${takes_tf32}")
  list(APPEND device_tests devices/cuda-stand-in conformance/cuda-stand-in)
endif()

set_property(TEST devices ${device_tests} APPEND PROPERTY ENVIRONMENT WEFT_KERNEL_CACHE=)
