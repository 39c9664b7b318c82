if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME backends/avx2 COMMAND weft-tests "--test-case=random nests*,attention by blocks*" --source-file=*tests/backends/*)
  set_tests_properties(backends/avx2 PROPERTIES ENVIRONMENT WEFT_MAX_ISA=avx2)
endif()
