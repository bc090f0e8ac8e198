#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# record.sh VERSION: builds that release of releases.txt, and fills VERSION/stored with files that its
# programs write. They run in a guest, so the files say nothing of this machine.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../../scripts/lib.sh"

here=$ROOT/tests/release
commit=$(awk -v version="${1:-}" '$1 == version { print $2 }' "$here/releases.txt")
[ -n "$commit" ] || die "'${1:-}' is not valid; use a version in $here/releases.txt" 2
[ ! -e "$here/$1/stored" ] || die "$here/$1/stored exists, and a release's files never change"

need compilers libraries
configure
build_programs tests/release/all
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
git -C "$ROOT" archive "$commit" | tar -C "$work" -x
"$work/dev" vm -- env HELPERS="$BUILD" "$here/record-in-guest.sh" "$1" >"$work/stored.tar"
mkdir -p "$here/$1"
tar -C "$here/$1" --no-same-owner -xf "$work/stored.tar"
