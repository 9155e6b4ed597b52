nnc_add_subdirectories()
nnc_library(nnc_compiler PUBLIC nnc_ir nnc_runtime PRIVATE nnc_schedule nnc_codegen)
