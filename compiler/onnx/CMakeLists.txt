# Debian has ONNX only as shared libraries, which would load all of protobuf at the start of every command.
# So its schema is compiled here, against protobuf's small static runtime.
set(Protobuf_USE_STATIC_LIBS ON)
find_package(Protobuf REQUIRED)
find_path(ONNX_SCHEMA_FOLDER onnx.proto PATH_SUFFIXES onnx REQUIRED)

set(schema ${CMAKE_CURRENT_BINARY_DIR}/schema)
file(MAKE_DIRECTORY ${schema})
# At configure time, so that clang-tidy finds the header before anything is built.
if(${ONNX_SCHEMA_FOLDER}/onnx.proto IS_NEWER_THAN ${schema}/onnx.pb.cc
   OR ${Protobuf_PROTOC_EXECUTABLE} IS_NEWER_THAN ${schema}/onnx.pb.cc)
  execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=lite:${schema} -I${ONNX_SCHEMA_FOLDER} onnx.proto
                  COMMAND_ERROR_IS_FATAL ANY)
endif()
add_library(nnc_onnx_schema STATIC ${schema}/onnx.pb.cc)
target_include_directories(nnc_onnx_schema SYSTEM PUBLIC ${schema})
target_link_libraries(nnc_onnx_schema PUBLIC protobuf::libprotobuf-lite)
target_compile_options(nnc_onnx_schema PRIVATE -w -O0)
set_target_properties(nnc_onnx_schema PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

nnc_library(nnc_onnx FOLDERS export import PUBLIC nnc_ir PRIVATE nnc_frontend nnc_transforms nnc_onnx_schema)
target_compile_definitions(nnc_onnx PRIVATE NNC_VERSION="${PROJECT_VERSION}")
