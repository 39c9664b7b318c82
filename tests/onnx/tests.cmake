conformance_test(saved-graph "--backend cpu --through ${CMAKE_CURRENT_BINARY_DIR}/case.weft" --every 3 ${cases})

if(TARGET weft::onnx)
  weft_program(export_models onnx/programs/export_models.cc LINK weft::onnx)
  weft_program(onnx-round-trip onnx/programs/round_trip_test.cc main.cc testing.cc scratch.cc
               LINK weft::onnx doctest::doctest)
  target_include_directories(onnx-round-trip PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_options(onnx-round-trip PRIVATE -O0)
  add_test(NAME onnx/round-trip COMMAND onnx-round-trip)
endif()

# ONNX Runtime is the judge. These take the python3 of the PATH, where `./run test` puts one that has it.
foreach(script import edges pytorch export command)
  add_test(NAME onnx/${script} COMMAND env python3 ${CMAKE_CURRENT_SOURCE_DIR}/onnx/check_${script}.py -v)
  set_tests_properties(onnx/${script} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
    "WEFT_BUILD_DIR=${PROJECT_BINARY_DIR};WEFT_HAS_ONNX=$<TARGET_EXISTS:weft::onnx>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
