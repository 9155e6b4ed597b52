find_package(nlohmann_json REQUIRED)

nnc_library(nnc_test_program PUBLIC nnc_data GTest::gtest PRIVATE nlohmann_json::nlohmann_json)
add_dependencies(nnc_test_program nnc)
target_compile_options(nnc_test_program PRIVATE -O0)
target_compile_definitions(nnc_test_program PUBLIC NNC_PROGRAM="$<TARGET_FILE:nnc>" NNC_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
