nnc_library(nnc_frontend FOLDERS syntax values builtins prelude elaborate PUBLIC nnc_ir PRIVATE Threads::Threads)

# Each file may use those before it.
set(PRELUDE "")
foreach(name primitives math sorting activations losses layers convolution recurrent optimizers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS prelude/${name}.nn)
  file(READ prelude/${name}.nn text)
  string(APPEND PRELUDE "{\"prelude/${name}.nn\", R\"nn(${text})nn\"},\n")
endforeach()
file(CONFIGURE OUTPUT prelude.inc CONTENT "@PRELUDE@" @ONLY)
target_include_directories(nnc_frontend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
