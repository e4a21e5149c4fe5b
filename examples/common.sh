# shellcheck shell=bash
# SPDX-License-Identifier: MIT
# For the recipes: iorfs in PATH, a scratch folder $work, and a mountpoint $mnt. Both go at exit.

PATH=$PATH:$(realpath -m "$(dirname "${BASH_SOURCE[0]}")/../build")

die() {
	echo "${0##*/}: $1" >&2
	exit 2
}

command -v iorfs >/dev/null || die "iorfs is not built: run sudo examples/quickstart.sh"
((EUID == 0)) || die "tracing needs root: run this with sudo"

scratch=$(mktemp -d)
work=$scratch/work mnt=$scratch/mnt
chmod 711 "$scratch"
# Under sudo, iorfs runs a command as the caller.
install -d -m 700 -o "${SUDO_UID:-0}" "$work"

clean_up() {
	umount --lazy "$mnt" 2>/dev/null || true
	rm -rf --one-file-system "$scratch"
}
trap clean_up EXIT

# Usage: ask QUESTION FILE [LINES]
ask() {
	printf '\n# %s\n$ cat %s\n' "$1" "$2"
	sed -n "1,${3:-12}p" "$mnt/$2"
}
