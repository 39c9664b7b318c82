find_package(doctest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# Every .cc file under tests/ is part of one program, and each folder is one CTest test.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(FILTER test_sources EXCLUDE REGEX "/(stand_in|programs)/")
weft_program(weft-tests ${test_sources} LINK doctest::doctest nlohmann_json::nlohmann_json)
weft_precompile(weft-tests <doctest/doctest.h> <weft/weft.h>)
weft_merge_sources(weft-tests ${test_sources})
set_property(SOURCE main.cc PROPERTY SKIP_PRECOMPILE_HEADERS ON)
set_property(SOURCE main.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(weft-tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(weft-tests PRIVATE -O0)
target_compile_definitions(weft-tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS DOCTEST_CONFIG_VOID_CAST_EXPRESSIONS)

list(FILTER test_sources INCLUDE REGEX /)
list(TRANSFORM test_sources REPLACE /.* "" OUTPUT_VARIABLE test_folders)
list(REMOVE_DUPLICATES test_folders)
foreach(folder IN LISTS test_folders)
  add_test(NAME ${folder} COMMAND weft-tests --source-file=*tests/${folder}/*)
  set_tests_properties(${folder} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# Each test_*.py file tries built programs from outside, as a user would.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script IN LISTS scripts)
  add_test(NAME ${script} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/${script} -v)
  set_tests_properties(${script} PROPERTIES ENVIRONMENT
    "WEFT_BUILD_DIR=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()

# conformance_test(NAME EVAL_FLAGS CHECK_ARGUMENTS...)
function(conformance_test name flags)
  add_test(NAME conformance/${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/conformance/check.py
           --run "'$<TARGET_FILE:weft-command>' eval ${flags}" ${ARGN})
endfunction()

file(GLOB cases conformance/cases/*.jsonl.gz conformance/cases/*/*.jsonl.gz)
conformance_test(cpu "--backend cpu" ${cases})
conformance_test(cpu-unoptimized "--backend cpu --no-optimizations" ${cases})
conformance_test(onednn "--backend onednn" ${cases})
if(NOT WEFT_HAS_ONEDNN)
  set_tests_properties(conformance/onednn PROPERTIES SKIP_REGULAR_EXPRESSION "wrote 0 lines")
endif()

file(GLOB more_tests CONFIGURE_DEPENDS */tests.cmake)
foreach(file IN LISTS more_tests)
  include(${file})
endforeach()

# Tests that share the cores would spin in each other's way.
get_property(all_tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${all_tests} APPEND PROPERTY ENVIRONMENT OMP_WAIT_POLICY=passive)
# Each plan is checked after each pass, unless the test measures planning.
list(REMOVE_ITEM all_tests speed)
set_property(TEST ${all_tests} APPEND PROPERTY ENVIRONMENT WEFT_VERIFY=1)
