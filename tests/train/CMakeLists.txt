if(NOT TARGET nnc_compiler)
  return()
endif()

nnc_test(train_tests nnc_train)
