# shellcheck shell=bash

# Asks the function above with two dashes, and answers with as many as were typed.
_groundplan_with_one_dash() {
  local word=$2 previous=$3 reply replies
  # Bash splits -flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $previous != -[!-]?* ]] || previous=-$previous
  [[ $word != - && $word != -[!-]* ]] || word=-$word
  _groundplan "$1" "$word" "$previous"

  replies=("${COMPREPLY[@]}")
  COMPREPLY=()
  for reply in "${replies[@]}"; do
    # Flags are offered only after a dash, which leaves room for the names of files.
    [[ $reply != -* || $word == -* ]] || continue
    [[ $word == "$2" ]] || reply=${reply#-}
    COMPREPLY+=("$reply")
  done
}

complete -F _groundplan_with_one_dash -o bashdefault -o default groundplan
