#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: textfile.sh MOUNT [FOLDER]
# For cron or a timer: hands metrics.prom to the textfile collector of prometheus-node-exporter,
# which runs as a user of its own, and must never see half a file.
set -euo pipefail

mnt=${1:?usage: $0 MOUNT [FOLDER]} folder=${2:-/var/lib/prometheus/node-exporter}

draft=$(mktemp "$folder/.iorfs.XXXXXX")
trap 'rm -f "$draft"' EXIT
if ! cat "$mnt/metrics.prom" >"$draft"; then
	# Counters that stand still would pass for an idle machine.
	rm -f "$folder/iorfs.prom"
	exit 1
fi
chmod 644 "$draft"
mv "$draft" "$folder/iorfs.prom"
