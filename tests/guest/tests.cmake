# These tests play a host program with an OpenMP team and loggers of its own.
target_link_libraries(weft-tests PRIVATE $<LINK_ONLY:OpenMP::OpenMP_CXX> $<LINK_ONLY:spdlog::spdlog>)
set_property(SOURCE guest/threads_test.cc APPEND PROPERTY COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
set_property(SOURCE guest/threads_test.cc PROPERTY SKIP_PRECOMPILE_HEADERS ON)
set_property(SOURCE guest/host_state_test.cc APPEND PROPERTY COMPILE_DEFINITIONS
             $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_COMPILE_DEFINITIONS>)

if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  weft_program(weft-thread-tests main.cc testing.cc guest/threads_test.cc LINK doctest::doctest OpenMP::OpenMP_CXX)
  target_include_directories(weft-thread-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
endif()
