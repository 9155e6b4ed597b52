nnc_library(nnc_transforms FOLDERS rewrites PUBLIC nnc_ir)
