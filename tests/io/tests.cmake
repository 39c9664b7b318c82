set_property(SOURCE scratch.cc APPEND PROPERTY COMPILE_DEFINITIONS WEFT_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

# It is compiled for lint alone: its files come from the first release.
weft_program(write_steps io/programs/write_steps.cc)
set_target_properties(write_steps PROPERTIES EXCLUDE_FROM_ALL ON)
