find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DATA_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate libutf8proc libzip)
find_library(CSV_LIBRARY csv REQUIRED)

nnc_library(nnc_data
  FOLDERS files text array table fit fit/table model predictions
  PUBLIC nnc_ir nnc_frontend
  PRIVATE nnc_runtime FastFloat::fast_float nlohmann_json::nlohmann_json PNG::PNG PkgConfig::DATA_LIBRARIES
          ${CSV_LIBRARY} Threads::Threads)
