# SPDX-License-Identifier: MIT
"""What only a machine of the tests' own may try: all processes, and CPUs that come and go."""

from pathlib import Path

import pytest
from harness import COLLECT_ALL, COLLECTORS, frames, workload

pytestmark = pytest.mark.guest

SECOND_CPU = Path("/sys/devices/system/cpu/cpu1/online")
SPIN = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
NO_BTF = "mount -t tmpfs tmpfs /sys/kernel/btf"
NO_DEVICE = "mount -t tmpfs tmpfs /dev; mknod -m 666 /dev/null c 1 3"
NO_DRIVER = f"{NO_DEVICE}; mknod /dev/fuse c 10 199"


def preads(iorfs, count, *prefix):
    (iorfs.dir / "f").write_text("x")
    return [*prefix, workload("load", "-static"), "preads", 2, count, "f"]


def counted(iorfs, mount):
    lines = mount.collapsed("syscall=pread64/by=path/count.collapsed")
    return lines.get(frames(iorfs.dir / "f"), 0)


def test_the_default_scope_holds_old_and_new_processes_but_not_iorfs(iorfs):
    older = iorfs.gated(preads(iorfs, 100))
    mount = iorfs.mount()
    older.finish()
    iorfs.sh(preads(iorfs, 1000))
    iorfs.sh(f"cat {mount}/status {mount}/by-path/count.txt; ls -l {mount}")
    assert counted(iorfs, mount) == 2200
    assert mount.status()["scope"] == "all"
    assert mount.pid not in [row["pid"] for row in mount.table("by=pid/table.tsv")]
    assert frames(mount.path) not in mount.read("by-path/count.collapsed")
    assert mount.losses() == {}


def test_the_scope_narrows_and_widens_again(iorfs):
    mount = iorfs.mount()
    mount.ctl(f"scope pid {iorfs.gated(['true']).pid}")
    iorfs.sh(preads(iorfs, 1))
    mount.ctl("scope all")
    iorfs.sh(preads(iorfs, 10))
    assert counted(iorfs, mount) == 20


def test_every_collector_watches_the_whole_system_but_not_iorfs(iorfs):
    mount = iorfs.mount(*COLLECT_ALL)
    iorfs.sh(["dash", "-c", f"{SPIN}; sleep 0.5"])
    assert mount.total("cpu/process=dash/by-stack/samples.collapsed") > 0
    assert mount.total("offcpu/process=sleep/by-stack/duration.collapsed") > 0.4e9
    for profile in (".", "threads", *COLLECTORS[1:]):
        assert not {mount.pid, 0} & {r["pid"] for r in mount.table(f"{profile}/by=pid/table.tsv")}


@pytest.fixture
def second_cpu():
    yield lambda online: SECOND_CPU.write_text(str(int(online)))
    SECOND_CPU.write_text("1")


@pytest.mark.parametrize("online_at_first", [False, True], ids=["added", "returned"])
def test_a_cpu_that_comes_online_is_watched(iorfs, second_cpu, online_at_first):
    second_cpu(online_at_first)
    mount = iorfs.mount(*COLLECT_ALL)
    second_cpu(False)
    second_cpu(True)
    iorfs.sh(preads(iorfs, 1000, "taskset", "-c", "1"))
    assert counted(iorfs, mount) == 2000
    iorfs.sh(["taskset", "-c", "1", "dash", "-c", f"{SPIN}; sleep 0.5"])
    assert mount.total("cpu/process=dash/by-stack/samples.collapsed") > 0
    assert mount.total("offcpu/process=sleep/by-stack/duration.collapsed") > 0.4e9


def test_no_call_is_lost_while_a_cpu_comes_and_goes(iorfs, second_cpu):
    process = iorfs.gated(preads(iorfs, 100_000))
    mount = iorfs.mount()
    process.resume()
    for online in (False, True) * 2:
        second_cpu(online)
        counted(iorfs, mount)
    process.finish()
    assert counted(iorfs, mount) == 200_000


def without(iorfs, hide, script):
    return iorfs.spawn(["unshare", "-m", "sh", "-ec", f"{hide}; {script}"]).finish(check=False)


@pytest.mark.parametrize(
    "hide, cause",
    [(NO_BTF, "BTF"), (NO_DEVICE, "fuse"), (NO_DRIVER, "fuse")],
    ids=["btf", "fuse-device", "fuse-driver"],
)
def test_what_the_kernel_lacks_is_named_in_one_line(iorfs, hide, cause):
    result = without(iorfs, hide, "iorfs mnt || echo failed; ! grep iorfs.mnt /proc/mounts")
    assert result.stdout == "failed\n"
    assert result.stderr.count("\n") == 1 and cause in result.stderr


def test_imports_need_no_btf(iorfs):
    script = """iorfs --collect none mnt; echo 'a;b 7' >mnt/import/x
        cat mnt/snapshots/x/by-stack/samples.collapsed; umount mnt"""
    assert without(iorfs, NO_BTF, script).stdout == "a;b 7\n"


def test_the_summary_of_a_command_needs_no_fuse(iorfs):
    result = without(iorfs, NO_DEVICE, "iorfs -- cat /etc/passwd")
    assert result.returncode == 0 and result.stdout.startswith("root:")
    assert "Busiest files" in result.stderr
