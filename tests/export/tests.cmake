weft_program(eval-c export/programs/eval_c.cc scratch.cc LINK weft-subcommands ${CMAKE_DL_LIBS})
target_include_directories(eval-c PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
