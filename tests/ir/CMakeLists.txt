nnc_test(ir_test nnc_test_support)
