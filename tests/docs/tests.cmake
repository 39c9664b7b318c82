# The C++ blocks of each page, in order, become the body of one test case. Pages that need a GPU, MPI or a user's file
# are only compiled, with the names that they take for granted.
set(only_compiled backends onnx parallel saved-graphs)
set(pages_test "#include <iostream>\n\n#include \"scratch.h\"\n#include \"testing.h\"\n\nusing namespace weft;\n")
set(pages_compiled "#include <weft/weft.h>\n\nusing namespace weft;
extern Graph graph;
extern Value x, y, features, labels, loss;
extern nn::Linear hidden, head;
extern optim::Adam adam;
extern nn::Batches batches;
extern nn::Checkpoint checkpoint;
extern std::string path;\n")

file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page_file IN LISTS page_files)
  cmake_path(GET page_file STEM page)
  file(READ ${page_file} rest)
  set(definitions "")
  set(statements "")
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_file})
    set(code "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    # A struct with static members or templates cannot be local.
    if(code MATCHES "^(struct|#include)")
      string(APPEND definitions "${code}")
    else()
      string(APPEND statements "${code}")
    endif()
  endwhile()
  if(page IN_LIST only_compiled)
    string(MAKE_C_IDENTIFIER ${page} function)
    string(APPEND pages_compiled "${definitions}\nvoid ${function}_page() {\n${statements}}\n")
  elseif(NOT statements STREQUAL "")
    string(APPEND pages_test "${definitions}\nTEST_CASE(\"the code of docs/${page}.md runs\") {
const testing::Scratch scratch;\nscratch.enter();\n${statements}}\n")
  endif()
endforeach()

foreach(text pages_test pages_compiled)
  file(CONFIGURE OUTPUT docs/${text}.cc CONTENT "@${text}@" @ONLY)
endforeach()
target_sources(weft-tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/docs/pages_test.cc)
add_test(NAME docs/pages COMMAND weft-tests "--test-case=the code of docs/*")
set_tests_properties(docs/pages PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")

add_library(weft-pages-compiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/docs/pages_compiled.cc)
target_link_libraries(weft-pages-compiled PRIVATE weft::weft)
target_compile_options(weft-pages-compiled PRIVATE -O0)
weft_configure(weft-pages-compiled)
