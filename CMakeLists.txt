cmake_minimum_required(VERSION 3.25)
project(nnc VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(NNC_TESTS "Build the tests" ON)

include(GNUInstallDirs)
include(cmake/Folders.cmake)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(ir)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(tools)
include(cmake/Install.cmake)

if(NNC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
