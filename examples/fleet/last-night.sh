#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: last-night.sh MOUNT ARCHIVE [FROM [UNTIL]]
# Sums the files of rotate.sh from 22:00 to 06:00, local time. Any mount will do: one made with
# `iorfs --collect none MOUNT` needs no root.
set -euo pipefail

usage="usage: $0 MOUNT ARCHIVE [FROM [UNTIL]]"
mnt=${1:?$usage} archive=${2:?$usage}
from=$(date -u -d "@$(date -d "${3:-yesterday 22:00}" +%s)" +%Y-%m-%dT%H%MZ)
until=$(date -u -d "@$(date -d "${4:-today 06:00}" +%s)" +%Y-%m-%dT%H%MZ)

names=
for file in "$archive"/*Z.pb.gz; do
	name=$(basename "$file" .pb.gz)
	# A file is named for the end of its hour.
	[[ $name > $from && ! $name > $until ]] || continue
	[[ -d $mnt/snapshots/$name ]] || cp "$file" "$mnt/import/$name"
	names+=${names:+,}$name
done
if [[ ! $names ]]; then
	echo "${0##*/}: $archive has no file from $from to $until" >&2
	exit 1
fi

night=$mnt/snapshots/snapshot=$names
echo "# Which files took the time?"
cat "$night/type=file/by-path/duration.txt"
printf '\n# In which hour?\n'
cat "$night/type=file/by=snapshot/duration.txt"
printf '\n# Ask more in\n%s\n' "$night"
