# SPDX-License-Identifier: MIT
# Prints the file, function and spelling of each barrier in C or C++ source, in order.
BEGIN {
    everywhere = "^(lowlat_(load_acquire|store_release|full_barrier|shared_(load|store)|[a-z]+_fence)" \
        "|smp_(load|store|[rw]?mb|cond).*|[a-z_]*xchg.*|set_current_state|wake_up.*|__sync_.*|__threadfence.*" \
        "|__ATOMIC_(ACQ|RELEASE|SEQ|CONSUME).*|memory_order.*|std::atomic.*" \
        "|lowlat_(dma_[rw]mb|mmio_wmb|mmio_flush)" \
        "|(ld.acquire|st.release|fence[.]|membar).*)$"
    in_pollers = "^(spin_lock_?(irq|irqsave|bh)?|std::scoped_lock|complete|[a-z_]+[.]ring" \
        "|(parked_|requests_|pending_)([.].*)?)$"
}

{
    sub(/^[ \t]*(\/\*|\*[ \/]).*/, "")
    sub(/\/\/.*/, "")
    gsub(/\/\*[^*]*\*\//, "")
    gsub(/__attribute__\(\([a-z_]*\)\)/, "")
}

/^(class|struct) [A-Za-z_]+ \{/ { owner = $2 }

# A definition's own name is no use of it.
(/^[A-Za-z_]/ || /^#define/ || /^    [^ ]/ && /LOWLAT_ON_DEVICE/) && match($0, /[A-Za-z_:~0-9]+\(/) {
    owner = substr($0, RSTART, RLENGTH - 1)
    $0 = substr($0, RSTART + RLENGTH)
}

{
    count = split($0, words, /[^A-Za-z_0-9.:]+/)
    for (i = 1; i <= count; i++) {
        word = words[i]
        sub(/^(member[.]|std::memory_)/, word ~ /^std/ ? "memory_" : "", word)
        if (word ~ everywhere || FILENAME ~ /poller[.]c/ && word ~ in_pollers)
            print FILENAME, owner, word
    }
}
