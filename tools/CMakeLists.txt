weft_program_library(weft-subcommands weft weft/eval.cc weft/list.cc weft/model.cc weft/model_commands.cc
                     weft/request_nodes.cc)
target_link_libraries(weft-subcommands PRIVATE nlohmann_json::nlohmann_json)
if(WEFT_HAS_CUDA)
  set_property(SOURCE weft/eval.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_CUDA)
endif()
weft_program(weft-command weft/main.cc LINK weft-subcommands CLI11::CLI11)
set_target_properties(weft-command PROPERTIES OUTPUT_NAME weft)
target_compile_definitions(weft-command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

weft_program_library(weft-workloads bench bench/dynamics.cc bench/models.cc bench/workloads.cc)
weft_program(weft-bench bench/main.cc LINK weft-workloads CLI11::CLI11 nlohmann_json::nlohmann_json)

weft_program(weft-ops-page docs/ops_page.cc)
add_custom_target(ops-page COMMAND weft-ops-page > ${PROJECT_SOURCE_DIR}/docs/ops.md COMMENT "Writing docs/ops.md")

weft_program(weft-loop-bench loops/main.cc loops/lengths.cc loops/transforms.cc LINK weft-workloads)

if(TARGET weft::onnx)
  target_link_libraries(weft-subcommands PRIVATE weft::onnx)
  set_property(SOURCE weft/model.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_ONNX)
  weft_program(weft-onnx-suite onnx/suite.cc LINK weft::onnx)
  weft_program(weft-onnx-step onnx/step.cc LINK weft::onnx)
endif()
