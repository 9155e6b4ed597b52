find_package(nlohmann_json REQUIRED)

nnc_test(examples_test nnc_data nlohmann_json::nlohmann_json)
target_sources(examples_test PRIVATE ../cli/harness.cpp)
add_dependencies(examples_test nnc)
target_compile_definitions(examples_test PRIVATE
  NNC_PROGRAM="$<TARGET_FILE:nnc>" NNC_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
