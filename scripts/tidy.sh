#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# tidy.sh [--paths] FILE...: runs clang-tidy on those sources, except those that have passed before
# with the same inputs: clang-tidy and its settings, the compile command, and every file included.
# --paths turns on the path-sensitive analyzer, which takes longer than all other checks together.
# Headers in the folder $TIDY_HEADERS take the place of the system's.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"
cd "$ROOT"

# With one node to spend on each function, the analyzer makes only its syntactic checks.
options=(--extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=1})
[ "${1:-}" != --paths ] || { options=() && shift; }
stamps=$CACHE/tidy
programs=$(dirname "$(realpath "$(command -v clang-tidy)")")
# Clang's own headers. The scanner would look for them beside the compiler that a command names.
resources=("$programs"/../lib/clang/*)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# A source gets the first of its targets' commands, without the flags that only GCC knows. One that
# a script compiles has no target, and gets the public headers. GCC reports what is deprecated:
# clang would also report libstdc++'s own uses.
write_commands() {
    jq --arg root "$ROOT" --arg headers "${TIDY_HEADERS:-}" --arg resources "${resources[0]}" '
        . as $known | $ARGS.positional | map("\($root)/\(.)" as $file |
        first($known[] | select(.file == $file)) // {$file, directory: $root, command:
            "\(if endswith(".c") then "cc" else "c++ -std=c++20" end) -D_GNU_SOURCE \([".", "include/uapi",
                "libclient/include"] | map("-I\($root)/\(.)" | @sh) | join(" ")) -c \($file | @sh)"} |
        .command |= gsub(" (-Wno-tsan|-fno-store-merging|-o [^ ]+)"; "") |
        .command += " -Wno-deprecated-declarations -resource-dir \($resources | @sh)" |
        .command += if $headers == "" then "" else " -isystem \($headers | @sh)" end)' \
        --args "$@" <"$BUILD/lint/compile_commands.json" >"$work/compile_commands.json"
}

# Prints each source and its inputs on one line, with the checkout's own path left out. A source
# that cannot be preprocessed has no line.
describe_inputs() {
    { "$programs/clang-scan-deps" -compilation-database "$work/compile_commands.json" -format experimental-full \
        -j "$(nproc)" 2>"$work/scan.log" || true; } |
        jq '[.. | objects | select(has("input-file")) | {key: ."input-file", value: ."file-deps"}] |
            from_entries' >"$work/includes"
    jq -r '[.[][]] | unique[]' "$work/includes" | xargs -r -d '\n' sha256sum >"$work/sums"
    jq -r --arg root "$ROOT" --rawfile sums "$work/sums" --slurpfile includes "$work/includes" '
        ($sums | split("\n") | map({key: .[66:], value: .[:64]}) | from_entries) as $sum |
        .[] | select($includes[0][.file]) |
        "\(.file | ltrimstr($root + "/"))\t\([.command, ($includes[0][.file][] | ., $sum[.])] |
            join(" ") | split($root) | join(""))"' "$work/compile_commands.json"
}

# The .clang-tidy files of a source's folder and of those above it.
settings_of() {
    local folder=./$1
    while [ "$folder" != . ]; do
        folder=${folder%/*}
        [ ! -e "$folder/.clang-tidy" ] || echo "$folder $(<"$folder/.clang-tidy")"
    done
}

write_commands "$@"
describe_inputs >"$work/inputs"
tool="$(clang-tidy --version | grep -i version) ${options[*]}"
declare -A stamp_of
while IFS=$'\t' read -r file inputs; do
    key=$({ echo "$tool $inputs" && settings_of "$file"; } | sha256sum)
    stamp_of[$file]=$stamps/${key%% *}
done <"$work/inputs"

stale=()
for file; do
    [ -e "${stamp_of[$file]:-}" ] || stale+=("$file" "${stamp_of[$file]:-$work/no-stamp}")
done
[ ${#stale[@]} -gt 0 ] || exit 0

say "Running clang-tidy on $((${#stale[@]} / 2)) of $# sources"
mkdir -p "$stamps"
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\0' "${stale[@]}" | xargs -0 -P "$(nproc)" -n 2 bash -c '
    if output=$("${@:1:$#-1}" 2>&1); then touch "${!#}"; else echo "$output" && exit 1; fi' \
    bash clang-tidy --quiet -p "$work" "${options[@]}"
[ ! -e "$work/no-stamp" ] || die "a source passed, but its includes cannot be listed: $(head "$work/scan.log")"
