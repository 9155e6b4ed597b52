# Completion for bash, and for zsh after `bashcompinit`. Commands and flags come from the program's own help.

_nnc() {
  local nnc=${1/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$nnc" --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p')"
  elif [[ $word == -* ]]; then
    choices=$("$nnc" "${COMP_WORDS[1]}" --help 2>/dev/null | grep '^  -' | cut -c1-32 | grep -o -- '--[a-z-]*')
  else
    case ${COMP_WORDS[COMP_CWORD - 1]} in
      --ir) choices="graph grad fused loops llvm asm" ;;
      --format) choices="text dot" ;;
      --decimal) choices="point comma" ;;
      --dates) choices="dmy mdy ymd" ;;
      --precision) choices="f32 f64 bf16" ;;
    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _nnc nnc
