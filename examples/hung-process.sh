#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sudo examples/hung-process.sh [PID]
# What does a hung process wait on? It need not have been watched when it hung. Without PID, this
# starts a cat that opens a FIFO to which nobody writes.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/common.sh"

pid=${1:-}
if [[ -z $pid ]]; then
	mkfifo "$work/requests"
	cat "$work/requests" &
	pid=$!
	trap 'kill $pid; clean_up' EXIT
	until [[ $(<"/proc/$pid/stat") == *"(cat) S"* ]]; do sleep 0.1; done
fi

iorfs --pid "$pid" "$mnt"
ask "Which calls are its threads in, oldest first?" inflight.tsv 40
ask "Does it get anything done in a second?" next=1s/by-path/count.txt
