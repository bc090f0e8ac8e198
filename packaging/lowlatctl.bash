# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for lowlatctl. Commands and flags come from its --help, so they cannot go stale.

_lowlatctl_choices() {
    local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") help next
    # In a list of devices or of a stripe's members: all before the item that is being typed.
    local listed=${current%"${current##*,}"}

    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --wire) echo hsb rc ud loop && return ;;
    --engine) echo kernel user application && return ;;
    --device | --peer-device) compgen -P "$listed" -W "$(ls /sys/class/infiniband)"; return ;;
    --direct) echo auto on off && return ;;
    --numbering) echo psn page && return ;;
    --wait) echo spin sleep && return ;;
    --svg | --config) compgen -f -- "$current"; return ;;
    --user) compgen -u && return ;;
    --group) compgen -g && return ;;
    esac

    help=$("${command[@]}" --help)
    for ((next = 1; next < COMP_CWORD; next++)); do
        [[ ${help,,} == *subcommands:* ]] || break
        command+=("${COMP_WORDS[next]}")
        help=$("${command[@]}" --help)
    done

    if [[ $current == -* ]]; then
        sed -nE 's/^ +(-h, *)?(--[a-z-]+).*/\2/p' <<<"$help"
    elif [[ ${help,,} == *subcommands:* ]]; then
        sed -nE '/^subcommands:/I,$ s/^  ([a-z]+) .*/\1/p' <<<"$help"
    elif [[ $next -eq $COMP_CWORD && $help == *NAME* && ${command[*]: -1} != add ]]; then
        [[ $help == *stripe* ]] || listed=
        "${command[0]}" channel list | awk -v listed="$listed" '!NF { exit } NR > 1 { print listed $1 }'
    fi
}

_lowlatctl() {
    local choice
    COMPREPLY=()
    for choice in $(_lowlatctl_choices 2>/dev/null); do
        [[ $choice != "${COMP_WORDS[COMP_CWORD]}"* ]] || COMPREPLY+=("$choice")
    done
}

complete -F _lowlatctl lowlatctl
