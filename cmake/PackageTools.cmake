# Run by cpack, which without these would make packages that depend on nothing.

foreach(tool dpkg-shlibdeps file)
  find_program(path_of_${tool} ${tool})
  if(NOT path_of_${tool})
    message(FATAL_ERROR "Packaging needs ${tool}: sudo apt install dpkg-dev file")
  endif()
endforeach()
