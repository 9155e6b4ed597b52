nnc_library(nnc_job PUBLIC nnc_runtime PRIVATE nnc_data ${CMAKE_DL_LIBS})

# A module that only a job loads, so the program itself runs without MPI.
option(NNC_MPI "Build the module for Open MPI, if that is installed" ON)
if(NNC_MPI)
  find_package(MPI COMPONENTS C)
endif()
if(MPI_FOUND)
  add_library(nnc_mpi MODULE module/mpi_world.cpp)
  target_include_directories(nnc_mpi PRIVATE $<TARGET_PROPERTY:nnc_job,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(nnc_mpi PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(nnc_mpi PRIVATE MPI::MPI_C Threads::Threads)
  set_target_properties(nnc_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
