#!/bin/bash
# SPDX-License-Identifier: MIT
# Why a program does not scale: runs it with 1, 2, 4 and 8 threads, and draws the speedup stacks
# side by side. {} stands for the number of threads, and the program's stdout is dropped.
#
#	sudo examples/speedup.sh xz -T{} -k -c big.tar
#
# It writes speedup.svg and speedup.tsv in the current directory.
set -euo pipefail

if (($# == 0)); then
	echo "usage: $0 COMMAND [ARG...], with {} for the number of threads" >&2
	exit 2
fi

work=$(mktemp -d)
mnt=$work/mnt
finish() {
	if mountpoint -q "$mnt"; then umount "$mnt"; fi
	rm -rf --one-file-system "$work"
}
trap finish EXIT

# Each run ends as a file. A mount that collects nothing then compares them.
for threads in 1 2 4 8; do
	iorfs --collect offcpu "$mnt" -- "${@//\{\}/$threads}" >/dev/null
	cp "$mnt/profile.pb.gz" "$work/t$threads"
	umount "$mnt"
done

iorfs --collect none "$mnt"
cp "$work"/t[1248] "$mnt/import/"

sweep=$mnt/snapshots/snapshot=t1,t2,t4,t8/threads/diff=t1
cat "$sweep/speedup.svg" >speedup.svg
cat "$sweep/speedup.tsv" >speedup.tsv
cat "$sweep/speedup.txt"
