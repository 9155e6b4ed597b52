find_package(GTest REQUIRED)
include(GoogleTest)

nnc_add_subdirectories()
