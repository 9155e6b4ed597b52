nnc_test(runtime_tests nnc_runtime)
