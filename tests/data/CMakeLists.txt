find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)

nnc_test(data_test nnc_data PNG::PNG nlohmann_json::nlohmann_json PkgConfig::DEFLATE)
