file(GLOB command_sources CONFIGURE_DEPENDS weft/*.cc)
weft_program(weft-command ${command_sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(weft-command PROPERTIES OUTPUT_NAME weft)
target_compile_definitions(weft-command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cc)
weft_program(weft-bench ${bench_sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json)
if(WEFT_HAS_CUDA)
  set_property(SOURCE weft/eval.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_CUDA)
endif()

weft_program(weft-ops-page docs/ops_page.cc)
add_custom_target(ops-page COMMAND weft-ops-page > ${PROJECT_SOURCE_DIR}/docs/ops.md COMMENT "Writing docs/ops.md")
