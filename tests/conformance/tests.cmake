# Older CPUs, as QEMU emulates them. An instruction that one lacks ends the program.
find_program(WEFT_QEMU qemu-x86_64)
function(older_cpu_test name cpu backend)
  add_test(NAME conformance/${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/conformance/check.py
           --run "'${WEFT_QEMU}' -cpu ${cpu} '$<TARGET_FILE:weft-command>' eval --backend ${backend}" ${ARGN} ${cases})
  if(NOT WEFT_QEMU OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set_tests_properties(conformance/${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

older_cpu_test(qemu-avx2 Haswell,check=off cpu)
older_cpu_test(qemu-sse2 qemu64 cpu --every 3)
if(WEFT_HAS_ONEDNN)
  older_cpu_test(qemu-avx2-onednn Haswell,check=off onednn --only "^products|^layers|slice")
endif()

add_test(NAME conformance/no-executable-memory COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/conformance/check.py
         --run "'${CMAKE_CURRENT_SOURCE_DIR}/conformance/without_machine_code.py' '$<TARGET_FILE:weft-command>' eval" ${cases})
set_tests_properties(conformance/no-executable-memory PROPERTIES SKIP_REGULAR_EXPRESSION "cannot refuse executable")
