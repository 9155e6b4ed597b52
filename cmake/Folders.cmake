# Each source folder is one library, which can include only its own headers and those of the libraries that it links.

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# nnc_library(NAME [FOLDERS sub...] [PUBLIC library...] [PRIVATE library...])
# Builds the .cpp files of the current folder and of FOLDERS. Its include path is a tree of links to just its headers.
function(nnc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;PUBLIC;PRIVATE")
  set(include_root ${PROJECT_BINARY_DIR}/include/${name})
  add_library(${name} STATIC)
  foreach(folder . ${arg_FOLDERS})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${name} PRIVATE ${sources})
    file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
    foreach(header ${headers})
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${header})
      cmake_path(GET path PARENT_PATH parent)
      file(MAKE_DIRECTORY ${include_root}/${parent})
      file(CREATE_LINK ${header} ${include_root}/${path} SYMBOLIC)
    endforeach()
  endforeach()
  target_include_directories(${name} PUBLIC ${include_root})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# nnc_test(NAME library...) builds the .cpp files of the current folder as one GoogleTest program.
function(nnc_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE NNC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# Adds each folder below the current one that has a CMakeLists.txt.
function(nnc_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
