nnc_library(nnc_schedule PUBLIC nnc_ir)
target_compile_options(nnc_schedule PRIVATE -Wno-deprecated-declarations)
