#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sudo examples/io-budget.sh BASELINE COMMAND ARG...
# A check for CI, which fails if the calls or bytes of COMMAND have grown by more than 10%. The
# first run writes BASELINE, a pprof file to commit. Unlike times, these figures repeat exactly.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/common.sh"

(($# >= 2)) || die "usage: $0 BASELINE COMMAND ARG..."
baseline=$1 allowed_percent=10
shift

iorfs "$mnt" -- "$@"
if [[ ! -e $baseline ]]; then
	install -m 644 -o "${SUDO_UID:-0}" -g "${SUDO_GID:-0}" "$mnt/profile.pb.gz" "$baseline"
	echo "Wrote $baseline"
	exit
fi
cp "$baseline" "$mnt/import/baseline"

total() {
	awk '{ sum += $NF } END { printf "%.0f\n", sum }' "$mnt/$1"
}

status=0
for metric in count bytes-read bytes-written; do
	before=$(total "snapshots/baseline/type=file/by=type/$metric.collapsed")
	after=$(total "type=file/by=type/$metric.collapsed")
	if ((after * 100 <= before * (100 + allowed_percent))); then
		echo "ok: $metric was $before, is $after"
	else
		echo "FAILED: $metric was $before, is $after"
		ask "What grew?" "diff=baseline/type=file/by-path/$metric.txt" 8
		status=1
	fi
done
exit $status
