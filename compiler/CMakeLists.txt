nnc_add_subdirectories()
