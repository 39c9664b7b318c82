target_link_libraries(weft-tests PRIVATE weft-workloads)
