#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: pyroscope.sh MOUNT URL NAME [SECONDS [PUSHES]]
# Pushes a mount's CPU profile to Pyroscope every SECONDS (10), until PUSHES are done (never):
#     pyroscope.sh /run/iorfs http://pyroscope:4040 "system.cpu{host=$HOSTNAME}"
# It follows the documentation of POST /ingest, and was not tried against a real Pyroscope.
set -euo pipefail

usage="usage: $0 MOUNT URL NAME [SECONDS [PUSHES]]"
mnt=${1:?$usage} url=${2:?$usage} name=${3:?$usage} seconds=${4:-10} pushes=${5:--1}

hz=$(sed -n 's/^start cpu.* hz=\([0-9]*\).*/\1/p' "$mnt/ctl")
if [[ ! $hz ]]; then
	echo "${0##*/}: no CPU profile: run echo start cpu > $mnt/ctl" >&2
	exit 1
fi

# Each push is what lies between two snapshots, so that nothing falls between two pushes.
old=push-$$-a new=push-$$-b
trap 'rmdir "$mnt/snapshots/push-$$-"? 2>/dev/null || true' EXIT
mkdir "$mnt/snapshots/$old"
from=$(date +%s)

status=0
for ((; pushes != 0; pushes--)); do
	sleep "$seconds"
	mkdir "$mnt/snapshots/$new"
	until=$(date +%s)
	# After a reset or a rotate, since= is refused, and all of the new window is news.
	stacks=$(cat "$mnt/snapshots/$new/cpu/since=$old/by-stack/samples.collapsed" 2>/dev/null ||
		cat "$mnt/snapshots/$new/cpu/by-stack/samples.collapsed")
	if [[ $stacks ]]; then
		curl --fail --silent --show-error --max-time 30 --data-binary @- \
			--header 'Content-Type: text/plain' --url-query "name=$name" \
			"$url/ingest?from=$from&until=$until&format=folded&units=samples&sampleRate=$hz" \
			<<<"$stacks" || status=1
	fi
	rmdir "$mnt/snapshots/$old"
	read -r old new from <<<"$new $old $until"
done
exit $status
