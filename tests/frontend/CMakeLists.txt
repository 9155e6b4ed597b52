nnc_test(frontend_test nnc_frontend)
