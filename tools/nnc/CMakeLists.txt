find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

nnc_library(nnc_commands FOLDERS commands training PUBLIC nnc_job nnc_train PRIVATE nnc_onnx nnc_standalone nnc_runtime nlohmann_json::nlohmann_json Threads::Threads)

add_executable(nnc program/main.cpp)
target_link_libraries(nnc PRIVATE nnc_commands CLI11::CLI11)
target_compile_definitions(nnc PRIVATE NNC_VERSION="${PROJECT_VERSION}")
# It finds the module for MPI beside itself, or where that is installed.
set_target_properties(nnc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN
                                     INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/nnc)
if(TARGET nnc_mpi)
  add_dependencies(nnc nnc_mpi)
endif()
# It runs once, and CLI11 is slow to optimise.
target_compile_options(nnc PRIVATE -O0)
