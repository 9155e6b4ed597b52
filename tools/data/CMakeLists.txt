nnc_library(nnc_data PUBLIC nnc_ir nnc_frontend)
