target_link_libraries(weft-tests PRIVATE weft-workloads)
# On two threads of one core, each takes more processor time.
set_tests_properties(speed/test_footprint.py PROPERTIES RUN_SERIAL ON)
