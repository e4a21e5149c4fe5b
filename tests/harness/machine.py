# SPDX-License-Identifier: MIT
"""Where things are, and what this machine has."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("IORFS_BUILD", "build")).resolve()
BINARY = BUILD / "iorfs"
IN_GUEST = "iorfs.guest" in Path("/proc/cmdline").read_text().split()
# An emulated guest is slower by about this much, and every timeout grows with it.
PATIENCE = 10 if IN_GUEST else 1

CAP_SYS_ADMIN = 21


class Lacking(Exception):
    """The machine lacks something that a benchmark needs."""


def _raise_lacking(reason: str) -> NoReturn:
    raise Lacking(reason)


# pytest puts its own here.
skip: Callable[[str], NoReturn] = _raise_lacking


def lacking(reason: str) -> NoReturn:
    """Skips the test or benchmark."""
    skip(reason)


def lacking_essential(reason: str) -> NoReturn:
    """Skips, but fails in CI, where a run without mounts or BPF must not look like a pass."""
    if os.environ.get("CI") == "true":
        raise AssertionError(f"{reason}, which CI must have")
    lacking(reason)


def need(tool: str) -> str:
    """The path of a program or, given an absolute path, of any file. Skips without it."""
    found = tool if os.path.isabs(tool) and os.path.exists(tool) else shutil.which(tool)
    return found or lacking(f"needs {tool}")


def is_privileged() -> bool:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return os.geteuid() == 0 and bool(int(fields["CapEff"], 16) >> CAP_SYS_ADMIN & 1)


def need_root() -> None:
    if not is_privileged():
        lacking_essential("needs root, with CAP_SYS_ADMIN")


def need_fuse() -> None:
    need_root()
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        lacking_essential(f"needs /dev/fuse ({error.strerror})")


def need_bpf() -> None:
    need_root()
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        lacking_essential("needs a kernel with BTF")


def corpus() -> Path:
    """The folder of third-party profiles, which is no part of the repository."""
    return Path(os.environ.get("IORFS_CORPUS") or lacking("needs IORFS_CORPUS")).resolve()
