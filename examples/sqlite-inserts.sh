#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sudo examples/sqlite-inserts.sh
# Why is a loop of INSERTs slow? Each is a transaction, which makes, syncs and removes a journal.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/common.sh"

command -v sqlite3 >/dev/null || die "this needs sqlite3: sudo apt-get install sqlite3"
cd "$work"
printf 'INSERT INTO log VALUES (%d);\n' {1..100} >inserts.sql

# The command freezes the profile of each run itself. Calls on the mount never show in it.
# shellcheck disable=SC2016
iorfs "$mnt" -- sh -ec '
	sqlite3 app.db "CREATE TABLE log(n)"
	echo reset >"$1/ctl"
	sqlite3 app.db ".read inserts.sql"
	echo rotate loop >"$1/ctl"
	sqlite3 app.db BEGIN ".read inserts.sql" COMMIT' sh "$mnt"

ask "100 INSERTs: which calls take the time?" snapshots/loop/by=syscall/duration.txt 8
ask "What is synced, and how often?" snapshots/loop/syscall=fsync,fdatasync/by=name/count.txt
ask "And with the same INSERTs in one transaction?" syscall=fsync,fdatasync/by=name/count.txt
ask "What did that save?" diff=loop/by=syscall/duration.txt 8
