nnc_library(nnc_test_support PUBLIC nnc_ir)
nnc_add_subdirectories()
