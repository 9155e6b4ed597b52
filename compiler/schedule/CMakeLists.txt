nnc_library(nnc_schedule FOLDERS kernels lower fuse arrange verify loops PUBLIC nnc_ir PRIVATE Threads::Threads)
# Clang 19 warns inside libstdc++ 12's stable_sort.
target_compile_options(nnc_schedule PRIVATE -Wno-deprecated-declarations)
