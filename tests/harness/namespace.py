# SPDX-License-Identifier: MIT
"""The private mount namespace of a run, and its scratch folder."""

import atexit
import ctypes
import functools
import os
import re
import resource
import shutil
import signal
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from .machine import BUILD, is_privileged

CLONE_NEWNS = 0x20000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MNT_DETACH = 2
FUSE_CONNECTIONS = Path("/sys/fs/fuse/connections")

_libc = ctypes.CDLL(None, use_errno=True)


class MountEntry(NamedTuple):
    minor: int
    path: Path
    type: str


def _check(result: int, path: Path) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(path))


def mount(source: str | Path, target: Path, kind: str = "none", flags: int = 0) -> None:
    names = (os.fsencode(source), bytes(target), kind.encode())
    _check(_libc.mount(*names, ctypes.c_ulong(flags), None), target)


def detach(target: Path) -> None:
    _check(_libc.umount2(bytes(target), MNT_DETACH), target)


def mounts_under(folder: Path) -> list[MountEntry]:
    """The mounts at and below folder, newest first. It touches none of them."""
    entries = []
    for line in reversed(Path("/proc/self/mountinfo").read_bytes().splitlines()):
        words = line.split(b" ")
        name = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), words[4])
        kind = words[words.index(b"-") + 1].decode()
        entries.append(MountEntry(int(words[2].split(b":")[1]), Path(os.fsdecode(name)), kind))
    return [entry for entry in entries if entry.path.is_relative_to(folder)]


def ensure_mounted(kind: str, target: Path) -> None:
    if target.is_dir() and not mounts_under(target):
        mount(kind, target, kind)


def remove(folder: Path) -> None:
    """Unmounts first, so that removing never reaches through a bind mount."""
    for entry in mounts_under(folder):
        if entry in mounts_under(folder):
            detach(entry.path)
    if not os.environ.get("IORFS_KEEP"):
        shutil.rmtree(folder, ignore_errors=True)


def _offer_fuse_to_users(scratch: Path) -> None:
    """Debian's /dev/fuse has mode 666; a machine without udev leaves it at 600."""
    device = Path("/dev/fuse")
    if not device.exists() or device.stat().st_mode & stat.S_IWOTH:
        return
    (scratch / "dev").mkdir(mode=0o700)
    mount("tmpfs", scratch / "dev", "tmpfs")
    node = scratch / "dev/fuse"
    os.mknod(node, stat.S_IFCHR, device.stat().st_rdev)
    node.chmod(0o666)
    mount(node, device, flags=MS_BIND)


def _set_environment(scratch: Path) -> None:
    for name in [name for name in os.environ if name.startswith("SUDO_")]:
        del os.environ[name]
    os.environ["PATH"] = f"{scratch}/bin:/usr/sbin:/usr/bin:/sbin:/bin:{os.environ['PATH']}"
    os.environ["LC_ALL"] = "C.UTF-8"
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


def _heed_keyboard_signals() -> None:
    """A shell starts a background job with these ignored, and every child would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@functools.cache
def enter() -> Path:
    """
    Moves this process, which must have one thread, into a mount namespace of its own. Returns a
    scratch folder that any user can enter, wherever the checkout lies: its build/ is the build
    folder, and its bin/, first in PATH, holds the guarded iorfs.
    """
    os.umask(0o022)
    # Some workloads need more than the usual 1,024.
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    _heed_keyboard_signals()
    scratch = Path(tempfile.mkdtemp(prefix="iorfs-test-")).resolve()
    scratch.chmod(0o755)
    (scratch / "bin").mkdir()
    shutil.copy(Path(__file__).with_name("guard"), scratch / "bin/iorfs")
    if is_privileged():
        _check(_libc.unshare(CLONE_NEWNS), Path("/"))
        mount("none", Path("/"), flags=MS_REC | MS_PRIVATE)
        ensure_mounted("fusectl", FUSE_CONNECTIONS)
        _offer_fuse_to_users(scratch)
    if is_privileged() and BUILD.is_dir():
        (scratch / "build").mkdir()
        mount(BUILD, scratch / "build", flags=MS_BIND | MS_REC)
    else:
        (scratch / "build").symlink_to(BUILD)
    _set_environment(scratch)
    atexit.register(remove, scratch)
    return scratch
