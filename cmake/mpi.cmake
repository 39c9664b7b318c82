# weft::mpi, which holds Ranks::of_mpi. It is a library of its own, so that only its users need MPI.

option(WEFT_WITH_MPI "Build weft::mpi if MPI is found" ON)
if(WEFT_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(NOT WEFT_WITH_MPI OR NOT MPI_FOUND)
  message(STATUS "Building without MPI")
  return()
endif()

add_library(weft-mpi ${PROJECT_SOURCE_DIR}/nn/parallel/mpi/mpi.cc)
add_library(weft::mpi ALIAS weft-mpi)
weft_configure(weft-mpi)
set_target_properties(weft-mpi PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME mpi)
target_link_libraries(weft-mpi PUBLIC weft::weft PRIVATE MPI::MPI_CXX OpenMP::OpenMP_CXX)
