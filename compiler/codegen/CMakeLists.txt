# Debian's default LLVM is too old to know current CPUs, so look among the versioned ones, oldest first.
file(GLOB llvm_folders /usr/lib/llvm-19 /usr/lib/llvm-[2-9][0-9])
find_package(LLVM CONFIG REQUIRED HINTS ${llvm_folders})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "nnc needs LLVM 19 or later, and found ${LLVM_PACKAGE_VERSION}. Set LLVM_DIR to a newer one.")
endif()

# Linked statically, only what is used is loaded, which halves the time to start.
llvm_map_components_to_libnames(llvm_libraries OrcJIT Object X86CodeGen X86AsmParser AArch64CodeGen AArch64AsmParser)
nnc_library(nnc_codegen FOLDERS math standalone PUBLIC nnc_ir nnc_runtime PRIVATE ${llvm_libraries})
target_include_directories(nnc_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_options(nnc_codegen INTERFACE LINKER:--gc-sections,--as-needed)
