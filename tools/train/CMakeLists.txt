find_package(nlohmann_json REQUIRED)

nnc_library(nnc_train FOLDERS files methods plot problem
  PUBLIC nnc_compiler nnc_data nnc_frontend nnc_transforms
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
