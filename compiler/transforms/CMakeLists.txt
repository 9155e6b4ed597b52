nnc_library(nnc_transforms PUBLIC nnc_ir)
