#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# doctor on other people's real files, which are kept outside the repository, with expected.json.
# shellcheck source=tests/tools/host/lib.sh
. "$(dirname "$0")/lib.sh"

field=${LOWLAT_FIELD:-$ROOT/../shared/field}
[ -e "$field/expected.json" ] || { echo "skipped: there is no $field" && exit 77; }
faults='[.findings[] | select(.severity != "info") | [.id] + .devices] | sort'
answers='[.gpus, .nics, .findings] | map(map(del(.source)))'

variants() {
    sed 's/$/\r/' "$1" >crlf
    { printf '\357\273\277' && cat "$1"; } >bom
    iconv -t UTF-16 crlf >utf-16
    iconv -t UTF-16BE "$1" >utf-16be
    { echo 'me@host:~$ cat it' && cat "$1" && printf '\nme@host:~$ '; } >prompts
    # shellcheck disable=SC2016 # these are Markdown's
    printf 'Mine:\n\n```\n%s\n```\nThanks\n' "$(<"$1")" >fences
    printf '%s' "$(<"$1")" >trimmed
    expand "$1" >spaces
}

for name in $(jq -r 'keys | join(" ")' "$field/expected.json"); do
    file=$field/$name
    wanted=$(jq --arg name "$name" '.[$name]' "$field/expected.json")
    status=$(jq '[(.must | length), 1] | min' <<<"$wanted")
    gives "$status" doctor --json "$file"
    # shellcheck disable=SC2016 # these are jq's
    holds --argjson wanted "$wanted" '(.gpus | length) == $wanted.gpus and
        (.nics | length) == ($wanted.nics // (.nics | length)) and
        .sources[0].kind == $wanted.kind and ('"$faults"') == ($wanted.must | map([.id] + .devices) | sort)'

    jq "$answers" out >first
    variants "$file"
    for variant in crlf bom utf-16 utf-16be prompts fences trimmed spaces; do
        gives "$status" doctor --json $variant
        jq "$answers" out | cmp -s - first || fail "$name differs with $variant"
    done

    for tenth in 3 5 7 9; do
        head -c $(($(wc -c <"$file") * tenth / 10)) "$file" >cut-in-line
        head -n $(($(wc -l <"$file") * tenth / 10)) "$file" >cut-at-line
        for cut in cut-in-line cut-at-line; do
            lowlatctl doctor $cut >out 2>&1 || true
            grep -qE 'cut off|listing stops there' out || fail "$name, $cut at $tenth tenths: $(tail -n 5 out)"
            ! grep -q '^warning: no-rdma-nic' out || fail "$name, $cut: a false alarm"
        done
    done
done

dell=$field/dell-h100-cx7.lspci.txt
# plant ADDRESSES EDIT
plant() { sed -E "/^($1) /,/^\$/ { $2 }" "$dell" >planted && gives 1 doctor --json planted; }
plant '39:0[12].0' '/ACSCtl/ s/ReqRedir- CmpltRedir-/ReqRedir+ CmpltRedir+/'
holds "($faults)"' == [["acs-redirect", "0000:39:01.0", "0000:39:02.0"]]'
plant '39:02.0|3c:00.0' '/LnkSta:/ s/Width x16 \(ok\)/Width x8 (downgraded)/'
holds "($faults)"' == [["link-degraded", "0000:3c:00.0"]]'

# As lspci prints it without root.
sed -E '/^\t\t/d; s/^\tCapabilities:.*/\tCapabilities: <access denied>/' "$dell" | uniq >no-root
gives 1 doctor --json no-root
holds "($faults)"' == [["incomplete-input"]] and (.findings[0].evidence | test("without root"))'
