nnc_test(language_test nnc_compiler nnc_frontend nnc_transforms)
target_sources(language_test PRIVATE ../compiler/run.cpp)
