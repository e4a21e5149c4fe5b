#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sum-hosts.sh MOUNT HOST.pb.gz...
# Sums one profile from each host, and splits the sum by host again. Fetch them as you like:
#     for host in web1 web2; do ssh $host cat /run/iorfs/profile.pb.gz >$host.pb.gz; done
set -euo pipefail

usage="usage: $0 MOUNT HOST.pb.gz..."
mnt=${1:?$usage}
: "${2:?$usage}"
shift

# A prefix and a pattern, since a list of a thousand hosts would not fit in a file name.
for old in "$mnt"/snapshots/host-*; do
	[[ ! -d $old ]] || rmdir "$old"
done
for file; do
	cp "$file" "$mnt/import/host-$(basename "$file" .pb.gz)"
done

fleet=$mnt/snapshots/snapshot~^host-
echo "# Which files take the time, over all hosts?"
cat "$fleet/type=file/by-path/duration.txt"
printf '\n# Is one host slower than the others?\n'
cat "$fleet/type=file/by=snapshot/duration.txt"
printf '\n# Ask more in\n%s\n' "$fleet"
