# Writes nnc.1 from the program's own help, so that the two never differ.

function(help_of result)
  execute_process(COMMAND ${NNC} ${ARGN} --help OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

help_of(overview)
file(WRITE nnc.1 ".TH NNC 1 \"\" \"nnc ${VERSION}\"\n.SH NAME\nnnc \\- compile and train neural networks on CPUs\n"
                 ".SH DESCRIPTION\n.nf\n${overview}.fi\n.SH COMMANDS\n")

string(REGEX MATCHALL "\n  [a-z]+  " commands "${overview}")
foreach(command ${commands})
  string(STRIP "${command}" command)
  help_of(help ${command})
  file(APPEND nnc.1 ".SS nnc ${command}\n.nf\n${help}.fi\n")
endforeach()

file(APPEND nnc.1 [[.SH EXIT STATUS
0 for success, 1 for a fault in the model, the data or training, 2 for wrong usage, and 130 if interrupted.
.SH ENVIRONMENT
.TP
.B NNC_CACHE_DIR
Where compiled code is kept. If it is empty, none is.
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
The manual is in share/doc/nnc, and the examples in share/nnc/examples, under the prefix that nnc is installed in.
]])
