nnc_library(nnc_ir FOLDERS graph graph/ops loop PUBLIC fmt::fmt)
