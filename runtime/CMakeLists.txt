nnc_library(nnc_runtime PUBLIC Threads::Threads)
