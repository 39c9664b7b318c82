file(GLOB command_sources CONFIGURE_DEPENDS weft/*.cc)
weft_program(weft-command ${command_sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(weft-command PROPERTIES OUTPUT_NAME weft)
target_compile_definitions(weft-command PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cc)
weft_program(weft-bench ${bench_sources} LINK CLI11::CLI11 nlohmann_json::nlohmann_json)
