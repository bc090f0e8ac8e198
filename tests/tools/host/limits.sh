#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Each file that the programs read is taken at its limits, and refused past them.
# shellcheck source=tests/tools/host/lib.sh
. "$(dirname "$0")/lib.sh"

# repeated TEXT COUNT
repeated() { awk -v text="$1" -v count="$2" 'BEGIN { while (count-- > 0) printf "%s", text }'; }

# limited_to SIZE TEXT ARGUMENT...: TEXT, padded to SIZE, is read as TEXT alone is, and no more is.
limited_to() {
    local size=$1 text=$2 command=("${@:3}") status=0 bytes
    bytes=$(numfmt --from=iec-i "${size%B}")
    echo "$text" >short
    { echo "$text" && head -c $((bytes - ${#text} - 1)) /dev/zero | tr '\0' '\n'; } >full
    "$program" "${command[@]}" short >out 2>first || status=$?
    gives $status "${command[@]}" full
    cmp first err
    echo >>full
    refuses "full: it is larger than $size" "${command[@]}" full
    refuses "/dev/zero: it is larger than $size" "${command[@]}" /dev/zero
    refuses 'Is a directory' "${command[@]}" "$PWD"
    refuses 'it is a pipe' "${command[@]}" pipe
}

mkfifo pipe
topology='<system><cpu><pci class="0x030200"/></cpu></system>'
limited_to 32MiB "$topology" doctor
refuses 'standard input: it is larger than 32MiB' doctor - </dev/zero
gives 0 doctor <(sleep 1.5 && echo "$topology")
limited_to 64KiB $'lowlat-tune 1\ncpus 8191\nhuge-pages 0' tune plan --from

program=lowlatd
limited_to 4MiB $'[channel.a]\nwire = "loop"' --check --config
accepts_config() { gives 0 --check --config lowlat.toml; }
refuses_config() { refuses "$1" --check --config lowlat.toml; }

{ echo && repeated '#' 4096; } >lowlat.toml
accepts_config
echo '#' >>lowlat.toml
refuses_config 'lowlat.toml:2: the line is longer than 4096 bytes'
{ repeated a. 1000000 && echo 'a = 1'; } >lowlat.toml
refuses_config 'lowlat.toml:1: the line is longer'

echo 'channel = { a = { wire = "ud", multicast = ["239.1.1.1"] } }' >lowlat.toml
accepts_config
for _ in {1..100}; do repeated a. 2000 && printf 'a = [\n{'; done >lowlat.toml
refuses_config 'lowlat.toml:3: by here the file has more than 4100 tables'
for _ in {1..10}; do repeated a. 400 && printf 'a = [\n{'; done >lowlat.toml
refuses_config 'nested value depth of 8'

mkdir conf.d
seq -f 'channel.k%g = { wire = "loop" }' 1024 >lowlat.toml
seq -f 'channel.u%g = { wire = "loop", engine = "user" }' 1024 >conf.d/1.toml
touch conf.d/{2..4096}.toml
accepts_config
echo 'channel.more.wire = "loop"' >conf.d/2.toml
refuses_config '2.toml: with this file, the kernel engine has more than 1024 channels'
ln -sf ../pipe conf.d/2.toml
refuses_config '2.toml: it is a pipe'
ln -sf /dev/zero conf.d/2.toml
refuses_config '2.toml: it is larger than 4MiB'
touch conf.d/4097.toml
refuses_config 'conf.d has more than 4096 .toml files'
