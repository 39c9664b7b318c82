# Every build can compile the fuzzer, for lint. Only `./run fuzz` has the sanitizers to link it.
weft_program(weft-fuzz fuzz/programs/fuzz.cc scratch.cc LINK weft-subcommands)
target_include_directories(weft-fuzz PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_options(weft-fuzz PRIVATE -fsanitize=fuzzer)
set_target_properties(weft-fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
