nnc_test(mutations_test nnc_fuzz_targets)
target_include_directories(mutations_test PRIVATE ..)
