target_link_libraries(weft-tests PRIVATE Eigen3::Eigen)

# It is compiled for lint alone: its files come from the first release.
weft_program(write_checkpoints nn/programs/write_checkpoints.cc)
set_target_properties(write_checkpoints PROPERTIES EXCLUDE_FROM_ALL ON)
