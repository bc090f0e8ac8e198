#!/bin/bash
# SPDX-License-Identifier: MIT
# A thousand channels come and go, and leave no memory or descriptor behind.
# On both engines.
# Slow.
# shellcheck source=tests/vm/lib.sh
. "$ROOT/tests/vm/lib.sh"

daemon=/proc/$(<"$DAEMON_PID")
kib() { awk -v field="$1:" '$1 == field { print $2 }' "$2"; }

measure() {
    local descriptors=("$daemon"/fd/*)
    sleep 1
    printf '"%s": %s\n' pinned "$(pinned_pages)" descriptors ${#descriptors[@]} \
        slab "$(kib SUnreclaim /proc/meminfo)" vmalloc "$(kib VmallocUsed /proc/meminfo)" \
        heap "$(kib RssAnon "$daemon/status")" mappings "$(wc -l <"$daemon/maps")"
}

# Caches fill and empty by themselves. One leaked channel of a thousand shows in the other figures.
is_as_before() {
    local key
    measure >after
    holds after "pinned=$(value pinned before)" "descriptors=$(value descriptors before)" \
        "mappings=$(value mappings before)" || return 1
    on_debug_kernel || for key in slab vmalloc heap; do
        [ "$(value $key after)" -le $(($(value $key before) + 256)) ] || return 1
    done
}

"$faults" cycles "$ENGINE" "$(scaled 160)"
measure >before
"$faults" cycles "$ENGINE" "$(scaled 1000)"
within 20 is_as_before || fail "$(paste before after)"
figures echo "before: $(xargs <before); after: $(xargs <after)"
