find_package(nlohmann_json REQUIRED)

nnc_test(cli_tests nnc_data nlohmann_json::nlohmann_json)
add_dependencies(cli_tests nnc man_page)
target_compile_definitions(cli_tests PRIVATE NNC_CMAKE="${CMAKE_COMMAND}" NNC_BINARY_DIR="${PROJECT_BINARY_DIR}")
target_compile_definitions(cli_tests PRIVATE NNC_PROGRAM="$<TARGET_FILE:nnc>" NNC_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
