target_link_libraries(weft-tests PRIVATE Eigen3::Eigen)
