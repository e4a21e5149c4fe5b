#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: rotate.sh MOUNT ARCHIVE [TIME]
# For cron, on the hour: ends the current window of a mount, and keeps it as a file in ARCHIVE that
# is named for TIME (now). No call is lost or counted twice between two files.
set -euo pipefail

usage="usage: $0 MOUNT ARCHIVE [TIME]"
mnt=${1:?$usage} archive=${2:?$usage}
name=$(date -u -d "@$(date -d "${3:-now}" +%s)" +%Y-%m-%dT%H%MZ)
if [[ -e $archive/$name.pb.gz ]]; then
	echo "${0##*/}: $archive/$name.pb.gz exists: rotate at most once a minute" >&2
	exit 1
fi

mkdir -p "$archive"
echo "rotate $name" >"$mnt/ctl"
# If the disk is full, this stops here, and the snapshot stays in the mount.
cat "$mnt/snapshots/$name/profile.pb.gz" >"$archive/.$name"
mv "$archive/.$name" "$archive/$name.pb.gz"
rmdir "$mnt/snapshots/$name"
