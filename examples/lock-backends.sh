#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs a program under each back end of locks/, compares what they saw, and gives the overhead of
# each: the time of the run against a bare one, and the CPU time of iorfs itself.
#
#	sudo examples/lock-backends.sh [COMMAND ARG...]
#
# The program's stdout is dropped. Each figure is the best of ROUNDS runs, 3 by default.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/common.sh"

if (($# == 0)); then
	cc -O2 -pthread -D_GNU_SOURCE -o "$work/locker" "$(dirname "$0")/../tests/workloads/locker.c" ||
		die "the demonstration needs a C compiler: install one, or name a COMMAND"
	set -- "$work/locker" hammer 8 200000
fi

declare -A wall_us program_ms daemon_ms

# Usage: keep_least ARRAY KEY VALUE
keep_least() {
	local -n figures=$1
	if (($3 <= ${figures[$2]:-$3})); then figures[$2]=$3; fi
}

cpu_ms() {
	awk -v tick="$(getconf CLK_TCK)" '{ print int(($14 + $15) * 1000 / tick) }' "/proc/$1/stat"
}

# The scope is this script, which starts the program.
iorfs -f --collect none --pid $$ "$mnt" &
daemon=$!
until [[ -e $mnt/ctl ]]; do
	kill -0 $daemon
	sleep 0.05
done

# Usage: measure BACKEND COMMAND...
measure() {
	local backend=$1 before began user system TIMEFORMAT='%3U %3S'
	shift
	if [[ $backend != none ]]; then printf 'start locks backend=%s\nreset\n' "$backend" >"$mnt/ctl"; fi
	before=$(cpu_ms $daemon) began=${EPOCHREALTIME/[.,]/}
	{ time "$@" >/dev/null 2>&3; } 3>&2 2>"$work/times"
	keep_least wall_us "$backend" $((${EPOCHREALTIME/[.,]/} - began))
	read -r user system <"$work/times"
	keep_least program_ms "$backend" $((10#${user/[.,]/} + 10#${system/[.,]/}))
	if [[ $backend != none ]]; then
		rmdir "$mnt/snapshots/$backend" 2>/dev/null || true
		mkdir "$mnt/snapshots/$backend"
	fi
	keep_least daemon_ms "$backend" $(($(cpu_ms $daemon) - before))
	if [[ $backend != none ]]; then echo stop locks >"$mnt/ctl"; fi
}

for ((round = 0; round < ${ROUNDS:-3}; round++)); do
	for backend in none bpf perf; do measure $backend "$@"; done
done

ask "Do they see the same locks? Before is bpf, after is perf." \
	snapshots/perf/locks/diff=bpf/not-kind=cond,sem,join/by=kind,lock/duration.txt
ask "Who held them? Only bpf can tell." \
	snapshots/bpf/locks/not-kind=cond,sem,join/by=lock,waker/duration.txt 6

printf '\n# What does each cost?\n%-8s %9s %9s %12s %10s\n' backend wall overhead program-cpu iorfs-cpu
for backend in none bpf perf; do
	printf '%-8s %7dms %+8d%% %10dms %8dms\n' $backend $((wall_us[$backend] / 1000)) \
		$(((wall_us[$backend] - wall_us[none]) * 100 / wall_us[none])) \
		"${program_ms[$backend]}" "${daemon_ms[$backend]}"
done
