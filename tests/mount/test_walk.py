# SPDX-License-Identifier: MIT
"""Paths that change while the kernel's side reads them."""

from harness import IN_GUEST, workload
from script import Seen


def test_a_file_whose_directory_keeps_moving_gets_only_names_that_it_had(iorfs):
    count = 10_000 if IN_GUEST else 200_000
    iorfs.sh("mkdir t; mount -t tmpfs tmpfs t; mkdir -p t/a/short t/b")
    mount = iorfs.command([workload("rename_storm"), count], "--syscalls", "pwrite64", cwd=iorfs.dir / "t")
    paths = Seen(mount, iorfs.dir).paths()
    assert sum(paths.values()) == count
    lost = paths.pop("[lost] pwrite64", 0)
    assert lost == mount.status()["io_lost_names"]
    assert {key.removesuffix(" pwrite64") for key in paths} == {
        "./t/a/short/f",
        "./t/b/a-name-that-is-too-long-to-lie-inside-its-dentry/f",
    }
