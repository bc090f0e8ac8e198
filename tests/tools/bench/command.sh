#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# command.sh BIN: lowlatctl bench on a host with no lowlatd, and its manual.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../../..")
PATH=$1:$PATH
hash jq script || { echo "skipped: this needs jq and script" && exit 77; }
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR
cd "$work"
export DBUS_SYSTEM_BUS_ADDRESS=unix:path=$work/no-bus

# ends STATUS ARGUMENT...: leaves the output in out, and any complaint in err.
ends() {
    local status=0
    lowlatctl bench "${@:2}" >out 2>err || status=$?
    [ "$status" -eq "$1" ] || { echo "bench ${*:2} gave $status, not $1" && cat out err && exit 1; }
}
refused() { ends "$1" "${@:3}" && [ "$(wc -l <err)" -eq 1 ] && grep -qF -e "$2" err; }
holds() { jq -e "$1" out >/dev/null || { cat out && false; }; }
loop=(--wire loop --engine user --timeout 60s)

echo "With no flags it finds something to measure, and says what"
ends 0 latency --count 200 --timeout 60s
grep -q '^No NIC was measured: ' out
grep -q '^Left out: kernel ' out
grep -q '^32 *user .* 200  *0 ' out

echo "Sweeps"
ends 0 latency "${loop[@]}" --count 20 --rounds 1 --sizes 2,33..128 --batches 1,64 --json --budget 60s
holds '[.points[] | [.size, .batch]] == [[2,1],[2,64],[33,1],[33,64],[66,1],[66,64],[128,1],[128,64]]'
holds 'all(.points[].contenders[]; .answered == 20 and .misses == 0 and .min_ns > 0 and
    .sent_late_ns + .poller_ns + .application_ns + .rest_ns == .mean_ns)'
ends 0 rate "${loop[@]}" --duration 20ms --rounds 2 --idle-channels 0,20 --csv
[ "$(cut -d, -f9,12,14 out | xargs)" = 'idle_channels,name,lost 0,user,0 20,user,0' ]
ends 0 bandwidth "${loop[@]}" --duration 20ms --sizes 1MiB --wait sleep --json
holds '.application_sleeps and .points[0].window == 8 and .points[0].contenders[0].bytes_per_second > 0'

echo "A missed budget"
ends 1 latency "${loop[@]}" --count 50 --budget 1ns --svg tail.svg
grep -q '^50 of 50 round trips missed the budget of 1ns' out
grep -q '<polyline' tail.svg

echo "On a terminal it shows progress; a stop of the process shows as a stall; a signal keeps the figures"
script -qec "echo \$\$ >pid; exec lowlatctl bench latency ${loop[*]} --duration 60s --interval 1ms \
    --budget 250ms --json >out" /dev/null </dev/null >terminal &
# Each report of progress but the first follows half a second of measuring.
await_reports() {
    until [ "$(grep -o '%  user, 32 bytes' terminal | wc -l)" -ge "$1" ]; do
        kill -0 $!
        sleep 0.05
    done
}
for reports in 2 4 6; do
    await_reports $reports
    sleep 0.1
    kill -STOP "$(<pid)" && sleep 0.4 && kill -CONT "$(<pid)"
    kill -CONT $!
done
await_reports 8
kill -TERM "$(<pid)"
status=0
wait $! || status=$?
[ $status -eq 1 ]
holds '.cut_short == "interrupted" and (.points[0].contenders[0] | .misses > 100 and .lost == 0)'

echo "Bad flags"
refused 2 "--sizes: '1..8' is not valid; use values from 2 to 1048576" latency --sizes 1..8
refused 2 "--batches: '65'" rate --batches 65
refused 2 "--budget: '4' is not valid; use a time" latency --budget 4
refused 2 "--count: '-1'" latency --count=-1
refused 2 "--engine: 'dpdk' is not valid; use kernel or user or application or plain" latency --engine dpdk
refused 2 "--via: ' '" latency --via ' '
refused 2 "'--budget' is not valid here" rate --budget 4us
refused 2 'excludes' latency --json --csv
refused 2 'excludes' latency --compare --engine user
refused 2 '--reflect: the loop wire has no network' latency --wire loop --reflect
refused 2 'there is no application' latency --reflect --application-cpu 0
refused 2 "--wire: 'rc' is not valid; use hsb or loop" latency --wire rc
refused 2 "--device: 'a,,b' is not valid" rate --device a,,b
refused 2 'only bench rate and bench bandwidth take several' rate --wire hsb --device a --device b
refused 2 '--peer-device: it names 1, and --device 2' rate --device a,b --peer-device c
refused 2 '17 are too many' rate --device "$(seq -s, 17)"
refused 2 'only the hsb wire' rate --wire rc --engine plain
refused 2 'a datagram has at most 4096 bytes' bandwidth --wire ud --sizes 4097
refused 2 "lowlat cannot use port 2 of 'none'" bandwidth --wire rc --device none:2
refused 2 'cannot run on CPU 8000' latency "${loop[@]}" --cpu 8000
refused 2 "--svg: cannot write 'missing/tail.svg'" latency --svg missing/tail.svg
refused 2 'Is a directory' latency --svg .

echo "What cannot run"
cp tail.svg earlier.svg
refused 1 'there is nothing to compare' latency --wire loop --compare --svg tail.svg
cmp tail.svg earlier.svg
refused 1 "no RDMA device 'none'" latency --device none
refused 1 "cannot run './absent'" latency --via ./absent
refused 1 'the answering side has gone; it was: false lowlatctl bench answer' latency --via false
printf '#!/bin/sh\necho Welcome\nexec "$@"\n' >chatty && chmod +x chatty
refused 1 "printed 'Welcome'" latency --via ./chatty --device none
printf 'do=greet\tversion=0\n' | ends 0 answer
grep -q 'install one release on both hosts' out

echo "The manual has every flag"
for measure in latency rate bandwidth; do
    for flag in $(lowlatctl bench $measure --help | grep -oE -e '^ +--[a-z-]+'); do
        tr -d '\134' <"$root/packaging/man/lowlatctl-bench.1" | grep -F -e "$flag" >/dev/null
        grep -qF -e "\`$flag" "$root/docs/bench.md"
    done
done
