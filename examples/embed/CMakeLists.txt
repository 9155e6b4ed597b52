# The C examples as a project of their own, against an installed nnc.
cmake_minimum_required(VERSION 3.20)
project(embed C)
find_package(nnc REQUIRED)

add_custom_command(
  OUTPUT fruit.safetensors
  COMMAND nnc::nnc train ${PROJECT_SOURCE_DIR}/../classifier.nn --data ${PROJECT_SOURCE_DIR}/../data/fruit.csv
          --target-column kind --quiet -o fruit.safetensors)
nnc_add_model(fruit ../classifier.nn WEIGHTS ${PROJECT_BINARY_DIR}/fruit.safetensors)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE fruit)

nnc_add_model(plant plant.nn TRAIN)
add_executable(online online.c)
target_link_libraries(online PRIVATE plant)
