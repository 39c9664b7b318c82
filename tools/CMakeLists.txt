file(GLOB command_sources CONFIGURE_DEPENDS weft/*.cc)
weft_program(weft-command ${command_sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(weft-command PROPERTIES OUTPUT_NAME weft)
target_compile_definitions(weft-command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

add_library(weft-workloads STATIC bench/models.cc bench/workloads.cc)
target_include_directories(weft-workloads INTERFACE bench)
target_link_libraries(weft-workloads PUBLIC weft::weft)
target_compile_options(weft-workloads PRIVATE $<$<CONFIG:Release>:-O1>)
weft_configure(weft-workloads)
weft_program(weft-bench bench/main.cc LINK weft-workloads CLI11::CLI11 nlohmann_json::nlohmann_json)
if(WEFT_HAS_CUDA)
  set_property(SOURCE weft/eval.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_HAS_CUDA)
endif()

weft_program(weft-ops-page docs/ops_page.cc)
add_custom_target(ops-page COMMAND weft-ops-page > ${PROJECT_SOURCE_DIR}/docs/ops.md COMMENT "Writing docs/ops.md")

weft_program(weft-loop-bench loops/main.cc)
