nnc_test(cli_tests nnc_test_program)
add_dependencies(cli_tests man_page)
target_compile_definitions(cli_tests PRIVATE NNC_CMAKE="${CMAKE_COMMAND}" NNC_BINARY_DIR="${PROJECT_BINARY_DIR}")
