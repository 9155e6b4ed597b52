nnc_test(train_tests nnc_train)
