# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Rivals take turns, since the time between two cores drifts with where a hypervisor puts them.

# two_cores: the last CPU of each of the last two cores.
two_cores() {
    lscpu --online --parse=CPU,CORE | awk -F, '!/^#/ { cpu[$2] = $1 } END { for (core in cpu) print cpu[core] }' |
        sort -n | tail -n 2 | xargs
}

# median FORMAT: of the numbers on standard input.
median() {
    sort -g | awk -v format="$1" '{ all[NR] = $1 }
        END { printf format, (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'
}

# alternate ROUNDS OURS THEIRS: each is a command that prints a number. Prints the medians of
# ours / theirs, ours, theirs, and ours - theirs.
alternate() {
    local round first second pairs
    pairs=$(for ((round = 0; round < $1; round++)); do
        if ((round % 2)); then
            second=$($3)
            first=$($2)
        else
            first=$($2)
            second=$($3)
        fi
        echo "$first $second"
    done)
    echo "$(awk '{ print $1 / $2 }' <<<"$pairs" | median %.3f)" \
        "$(cut -d' ' -f1 <<<"$pairs" | median %.0f)" "$(cut -d' ' -f2 <<<"$pairs" | median %.0f)" \
        "$(awk '{ print $1 - $2 }' <<<"$pairs" | median %.0f)"
}
