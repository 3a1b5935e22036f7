# shellcheck shell=bash
# Bash completion for patchkern. Commands, keys and choices come from the program's own --help.

# Prints what can follow: PROGRAM COMMAND WORD, where COMMAND is empty until there is one.
_patchkern_candidates() {
    local program=$1 command=$2 word=$3
    if [[ $word == -* ]]; then
        "$program" --help | awk '/^  --/ { print $1 }'
        [[ $command == plan ]] && echo --ranks
    elif [[ -z $command ]]; then
        "$program" --help | awk '/^  [a-z]/ { print $1 }'
    elif [[ $word == *=* ]]; then
        # The line below a key starts with its choices, if it has any: "a, b, c: meaning".
        "$program" "$command" --help | awk -v key="${word%%=*}" '
            below { sub(/or a list of /, ""); gsub(/, /, ",") }
            below && $1 ~ /,.*:$/ { gsub(/[,:]/, "\n", $1); print $1 }
            { below = /^  [a-z]/ && $1 == key }'
    else
        "$program" "$command" --help | awk '/^  [a-z]+\.[a-z]/ { print $1 "=" }'
    fi
}

_patchkern() {
    # COMP_WORDS is cut at each "=", so take the word from the line.
    local line=${COMP_LINE:0:COMP_POINT} command='' earlier candidates
    local word=${line##*[[:space:]]}
    local value=${word#*=} head=''
    for earlier in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && $earlier != -* ]] && command=$earlier
    done
    [[ $value == *,* ]] && head=${value%,*},
    [[ $word == *=* && $COMP_WORDBREAKS != *=* ]] && head=${word%%=*}=$head
    candidates=$(_patchkern_candidates "${1/#\~/$HOME}" "$command" "$word" 2>/dev/null)
    mapfile -t COMPREPLY < <(compgen -P "$head" -W "$candidates" -- "${value##*,}")

    if [[ -n $command && $word != -* && $word != *=* ]]; then
        # A config or an artifact may stand where a key does.
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
        [[ ${COMPREPLY[0]-} == *= ]] || compopt -o filenames 2>/dev/null
    fi
    [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _patchkern patchkern
