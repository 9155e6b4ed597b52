# `cmake --install`, and the Debian packages that `cpack` makes of it.

include(CMakePackageConfigHelpers)

add_custom_command(
  OUTPUT nnc.1
  COMMAND ${CMAKE_COMMAND} -DNNC=$<TARGET_FILE:nnc> -DVERSION=${PROJECT_VERSION} -P ${CMAKE_CURRENT_LIST_DIR}/ManPage.cmake
  DEPENDS nnc ${CMAKE_CURRENT_LIST_DIR}/ManPage.cmake)
add_custom_target(man_page ALL DEPENDS nnc.1)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nnc)
write_basic_package_version_file(nncConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
install(TARGETS nnc EXPORT nnc)
if(TARGET nnc_mpi)
  install(TARGETS nnc_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/nnc COMPONENT mpi)
endif()
install(EXPORT nnc NAMESPACE nnc:: FILE nncTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/nncConfig.cmake ${PROJECT_BINARY_DIR}/nncConfigVersion.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/nnc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tools/completion.bash RENAME nnc DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/nnc USE_SOURCE_PERMISSIONS
        REGEX "\\.(safetensors.*|png|svg)$" EXCLUDE)  # what running them leaves

# The manual and the examples link to each other as they lie in the source.
function(install_link name folder target_folder)
  file(RELATIVE_PATH target /${folder} /${target_folder}/${name})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${name}.link SYMBOLIC)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.link RENAME ${name} DESTINATION ${folder})
endfunction()
install_link(examples ${CMAKE_INSTALL_DOCDIR} ${CMAKE_INSTALL_DATADIR}/nnc)
install_link(docs ${CMAKE_INSTALL_DATADIR}/nnc ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/PackageTools.cmake)
set(CPACK_PACKAGE_CONTACT "The nnc maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler and trainer for small neural networks on CPUs")
set(CPACK_PACKAGE_DESCRIPTION
    "nnc compiles a network, its derivatives and its optimizer to fused vector code.\nIt trains on tables, arrays and text, and writes models as objects for C.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "dataset-fashion-mnist, gcc, graphviz, nnc-mpi")

# A package of its own, so that nnc does not depend on Open MPI.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME nnc)
set(CPACK_DEBIAN_MPI_DESCRIPTION "This module lets nnc train across the processes and machines of an Open MPI job.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "nnc (= ${PROJECT_VERSION}), openmpi-bin")
include(CPack)
