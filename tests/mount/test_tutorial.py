# SPDX-License-Identifier: MIT
"""docs/tutorial.md, typed by an ordinary user: each command works, and shows what the page says."""

import re

import pytest
from harness import NOBODY, ROOT, need, need_bpf, need_fuse
from harness.servers import AS_NOBODY, spawn_in

SUDO = ["env", f"SUDO_UID={NOBODY.uid}", f"SUDO_GID={NOBODY.gid}", f"SUDO_USER={NOBODY.name}"]


@pytest.mark.timeout(300)
def test_the_tutorial(iorfs):
    need_fuse()
    need_bpf()
    need("/usr/lib/postgresql/15/bin/initdb")
    if iorfs.sh("stat -f -c %T .") == "tmpfs\n":
        pytest.skip("needs a temporary folder on a disk")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())
    exports, *commands = "".join(blocks).splitlines()
    cgroup = iorfs.cgroup()  # so that the server ends with the test
    said = {}
    for command in commands:
        who = SUDO if command.startswith("sudo ") else AS_NOBODY
        script = f"{exports}; {command.removeprefix('sudo ')}"
        said[command] = spawn_in(iorfs, cgroup, [*who, "bash", "-ec", script]).finish().stdout
        print("$", command, said[command], sep="\n")

    def output(ending):
        (text,) = (text for command, text in said.items() if command.endswith(ending))
        return text

    assert "pg_wal/" in output("summary.txt") and "fdatasync" in output("summary.txt")
    syncs = int(re.findall(r"(\d+) +100% total", output("by=pid/count.txt"))[0])
    assert 900 <= syncs <= 1100
    assert "XLogFlush" in output("fdatasync/by-stack/duration.txt")
    assert "ProcSleep" in output("PortalRun/by-stack/duration.txt")
    before, after = re.findall(r"(\d+) +(\d+) .* fdatasync", output("by=syscall/count.txt"))[0]
    assert int(before) == syncs and int(after) < syncs / 2
    assert "ProcSleep" in (iorfs.dir / "waits.svg").read_text()
