# find_package(nnc) gives the program as nnc::nnc, and:
#
#   nnc_add_model(<target> <model.nn> [WEIGHTS <file>] [TRAIN] [CPU <name>] [TARGET <triple>]
#                 [OPTIONS <flag>...] [DEPENDS <file>...])
#
# It makes a static library of the model, with the header <target>.h.

include(${CMAKE_CURRENT_LIST_DIR}/nncTargets.cmake)

function(nnc_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "TRAIN" "WEIGHTS;CPU;TARGET" "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nnc_add_model does not take: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(model ${model} ABSOLUTE)
  set(flags ${arg_OPTIONS})
  if(arg_WEIGHTS)
    get_filename_component(weights ${arg_WEIGHTS} ABSOLUTE)
    list(APPEND flags --weights ${weights})
    list(APPEND arg_DEPENDS ${weights})
  endif()
  if(arg_TRAIN)
    list(APPEND flags --train)
  endif()
  if(arg_CPU)
    list(APPEND flags --cpu ${arg_CPU})
  endif()
  if(arg_TARGET)
    list(APPEND flags --target ${arg_TARGET})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/nnc_${target})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/${target}.o ${folder}/${target}.h
    COMMAND nnc::nnc compile ${model} -o ${folder}/${target}.o --quiet ${flags}
    DEPENDS nnc::nnc ${model} ${arg_DEPENDS}
    VERBATIM)
  add_library(${target} STATIC ${folder}/${target}.o ${folder}/${target}.h)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^C(XX)?$")
  list(GET languages 0 language)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${target} INTERFACE ${folder})
  target_link_libraries(${target} INTERFACE m)
endfunction()
