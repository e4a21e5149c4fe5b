#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: sudo examples/quickstart.sh [MOUNTPOINT]
# Installs the Debian packages that the build lacks, builds iorfs, profiles tar, and leaves the
# profile mounted to explore.
set -euo pipefail

if ((EUID != 0)); then
	echo "Tracing needs root. Run: sudo $0" >&2
	exit 1
fi

mountpoint=$(realpath -ms "${1:-/mnt/iorfs-quickstart}")
cd "$(dirname "$0")/.."
build=$(realpath -m "${IORFS_BUILD:-build}")
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

# What is built belongs to whoever owns the checkout.
as_builder() {
	setpriv --reuid "$(stat -c %u .)" --regid "$(stat -c %g .)" --clear-groups \
		env -u HOME "$@"
}

quietly() {
	local said
	said=$("$@" 2>&1) || { echo "$said" >&2 && return 1; }
}

tools/install-packages build
echo "Building $build/iorfs"
[[ -f $build/build.ninja ]] || quietly as_builder meson setup "$build"
quietly as_builder ninja -C "$build" iorfs

if [[ $(findmnt -no FSTYPE --mountpoint "$mountpoint") == fuse.iorfs ]]; then
	echo "Replacing the profile at $mountpoint"
	umount --lazy "$mountpoint"
fi

archive=$(mktemp -d)
trap 'rm -rf "$archive"' EXIT
chown "${SUDO_UID:-0}" "$archive"
command=(tar -cf "$archive/include.tar" -C /usr include)

printf '\n$ sudo iorfs %q -- %s\n' "$mountpoint" "${command[*]}"
"$build/iorfs" "$mountpoint" -- "${command[@]}"
printf '$ cat %q\n\n' "$mountpoint/summary.txt"
cat "$mountpoint/summary.txt"

cat <<END

The profile stays mounted. Ask it more:

    cd $(printf %q "$mountpoint")
    cat by-syscall/duration.txt                  # where the time went
    cat depth=3/by=path/bytes-read.txt           # which folders were read
    cat syscall=read/by=latency/count.txt        # a histogram
    cp index.html /tmp/iorfs.html                # flame graphs, for a browser
    cat README                                   # all that it answers

Then unmount it, and profile something of your own:

    cd && sudo umount $(printf %q "$mountpoint")
    sudo $(printf %q "$build/iorfs") -- COMMAND
END
