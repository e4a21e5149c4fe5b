#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sudo examples/missing-files.sh [COMMAND ARG...]
# Which files does a build look for in vain? Without COMMAND, it compiles with a long -I list.
set -euo pipefail
# shellcheck source=examples/common.sh
source "$(dirname "$0")/common.sh"

if (($# == 0)); then
	mkdir "$work"/vendor{1..5}
	printf '#include <%s.h>\n' stdio stdlib pthread >"$work/hello.c"
	set -- gcc -I"$work"/vendor{1..5} -c "$work/hello.c" -o "$work/hello.o"
fi

status=0
iorfs "$mnt" -- "$@" || status=$?
[[ -e $mnt/status ]] || exit $status

ask "Which names were not found?" errno=ENOENT/by=name/count.txt
ask "Who looked for them?" errno=ENOENT/by=process,syscall/count.txt
ask "Where were headers looked for?" 'errno=ENOENT/name~[.]h$/mask=[^%2F]*[.]h$/by=path/count.txt'
exit $status
