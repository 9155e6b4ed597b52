option(NNC_FUZZ "Build the libFuzzer targets; the preset `fuzz` sets this and the flags that they need" OFF)

add_library(nnc_fuzz_targets STATIC targets.cpp)
target_link_libraries(nnc_fuzz_targets PUBLIC nnc_data nnc_frontend)

add_subdirectory(mutations)

if(NNC_FUZZ)
  file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds seeds/*)
  add_library(nnc_fuzz_entry OBJECT entry.cpp)
  target_link_libraries(nnc_fuzz_entry PUBLIC nnc_fuzz_targets)
  add_custom_target(fuzzers)
  foreach(name ${names})
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE nnc_fuzz_entry -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()
