# shellcheck shell=bash
# Completion for ppipe. The commands, options and stages come from its own help.
_ppipe() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} choices
  if ((COMP_CWORD == 1)); then
    choices="$("$program" --help | sed -n 's/^  ppipe \([a-z-]*\).*/\1/p') --help"
  elif [[ $command == help ]]; then
    choices="inputs $("$program" --help | sed -n '/^stages:/,/^$/s/^  \([a-z-]*\).*/\1/p; s/^  ppipe \([a-z]*\) [ACFR].*/\1/p')"
  elif [[ $previous == --device ]]; then
    choices='auto cpu gpu'
  elif [[ $word == -* ]]; then
    choices=$("$program" help "$command" 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z]*\).*/\2/p')
  else
    return # bash then offers files
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _ppipe ppipe
