# SPDX-License-Identifier: MIT
"""Whom each scope holds. A process shows itself by looking for a file named after it."""

import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest
from harness import NOBODY, need, workload
from script import Seen
from shell import last_log, one_line, refusal


class Witness:
    """A shell that leaves its mark when asked."""

    def __init__(self, iorfs, program="sh", **how):
        self.process = iorfs.spawn([program], **how)
        self.pid = self.process.pid
        self.do(":")

    def do(self, script):
        self.process.popen.stdin.write(f"{script}\necho done\n".encode())
        self.process.popen.stdin.flush()
        return "".join(iter(self.process.readline, "done\n")).strip()

    def mark(self, name):
        self.do(f"test -e mark-{name}")

    def join(self, cgroup):
        (cgroup / "cgroup.procs").write_text(str(self.pid))


def marks(mount):
    rows = mount.table("name~^mark-/by=name/table.tsv")
    return {row["name"].removeprefix("mark-"): row["count"] for row in rows}


def shell_named(iorfs, name):
    return shutil.copy(need("dash"), iorfs.dir / name)


def test_pids_hold_their_later_descendants_and_nobody_else(iorfs):
    first, second, stranger = (Witness(iorfs) for _ in range(3))
    os.mkfifo(iorfs.dir / "go")
    first.do("(read line <go; test -e mark-older-child) &")
    mount = iorfs.mount("--pid", f"{first.pid},{second.pid}")
    first.mark("first")
    second.do("(sh -c 'test -e mark-grandchild'; :)")
    first.do("echo >go; wait")
    stranger.mark("stranger")
    assert marks(mount) == {"first": 1, "grandchild": 1}


def test_an_orphan_stays_in_scope(iorfs):
    os.mkfifo(iorfs.dir / "go")
    mount = iorfs.command("setsid -f sh -c 'read line <go; test -e mark-orphan; echo >go' &>/dev/null")
    iorfs.sh("echo >go; cat go")
    assert marks(mount) == {"orphan": 1}


def test_threads_older_than_the_mount_are_in_scope(iorfs):
    script = """if True:
        import os, sys, threading
        go = threading.Event()
        thread = threading.Thread(target=lambda: go.wait() and os.access("mark-thread", os.F_OK))
        thread.start()
        print(thread.native_id, flush=True)
        sys.stdin.read()
        go.set()"""
    process = iorfs.spawn([sys.executable, "-c", script])
    tid = int(process.readline())
    mount = iorfs.attach(process)
    assert "threads" in one_line(iorfs.run("--pid", tid, iorfs.mountpoint()))
    process.finish()
    (row,) = mount.table("name=mark-thread/by=pid,tid/table.tsv")
    assert (row["pid"], row["tid"], row["count"]) == (process.pid, tid, 1)


def test_each_of_thousands_of_live_threads_keeps_its_own_state(iorfs):
    (iorfs.dir / "f").write_text("x")
    mount = iorfs.command([workload("load", "-static"), "crowd", 2000, 3, "f"], "--syscalls", "pread64")
    rows = mount.table("by=tid/table.tsv")
    assert [(row["count"], row["bytes"]) for row in rows] == [(3, 3)] * 2000
    assert mount.losses() == {}


def test_a_command_counts_from_its_execve_on(iorfs):
    true = need("true")
    mount = iorfs.command([true], "--syscalls", "all", "--slow", "0")
    first = mount.table("recent.tsv")[0]
    assert (first["call"], first["path"], first["result"]) == ("execve", str(true), 0)


def test_a_cgroup_holds_those_below_it_for_as_long_as_they_are_there(iorfs):
    watched, beside = iorfs.cgroup(), iorfs.cgroup()
    (watched / "a/b").mkdir(parents=True)
    witness = Witness(iorfs)
    mount = iorfs.mount("--cgroup", watched)
    witness.mark("before")
    for name, cgroup in (("top", watched), ("below", watched / "a/b"), ("beside", beside)):
        witness.join(cgroup)
        witness.mark(name)
        witness.do(f"(test -e mark-{name}-child)")
    assert marks(mount) == {"top": 1, "top-child": 1, "below": 1, "below-child": 1}


def test_a_cgroup_may_be_spelled_as_the_profile_spells_it(iorfs):
    witness = Witness(iorfs)
    witness.join(iorfs.cgroup())
    name = Path(f"/proc/{witness.pid}/cgroup").read_text().split("0::")[1].strip()
    mount = iorfs.mount("--cgroup", name)
    witness.mark("it")
    assert Seen(mount, iorfs.dir).by("cgroup,name")[f"{name} mark-it"] == 1


def test_a_name_holds_processes_that_have_it_now_or_later(iorfs):
    name = uuid.uuid4().hex
    early = Witness(iorfs, shell_named(iorfs, name))
    similar = Witness(iorfs, shell_named(iorfs, name[:14]))
    mount = iorfs.mount("--comm", name)
    early.mark("early")
    early.do("sh -c 'test -e mark-renamed'")
    similar.mark("similar")
    Witness(iorfs, iorfs.dir / name).mark("late")
    assert marks(mount) == {"early": 1, "late": 1}


def test_a_new_scope_forgets_the_old_pids_and_their_children(iorfs):
    witnesses = [Witness(iorfs) for _ in range(3)]
    mount = iorfs.attach(witnesses[0].process)
    for turn in (1, 2, 0, 0, 2):
        mount.ctl(f"scope pid {witnesses[turn].pid}", "reset")
        for number, witness in enumerate(witnesses):
            witness.do(f"test -e mark-{number}; (test -e mark-{number})")
        assert marks(mount) == {str(turn): 2}


def test_a_call_under_way_does_not_count_once_its_process_is_out_of_scope(iorfs):
    old, new = Witness(iorfs), Witness(iorfs)
    mount = iorfs.attach(old.process)
    old.mark("old")
    mount.ctl(f"scope pid {new.pid}", "reset")
    old.mark("old")
    assert mount.table(f"pid={old.pid}/by=syscall/table.tsv") == []


def test_the_scope_is_followed_while_no_collector_runs(iorfs):
    parent = Witness(iorfs)
    os.mkfifo(iorfs.dir / "go")
    mount = iorfs.attach(parent.process, "--collect", "none")
    parent.do("(read line <go; test -e mark-child) &")
    mount.ctl("start io")
    parent.do("echo >go; wait")
    assert marks(mount) == {"child": 1}


def test_iorfs_is_not_in_its_own_scope(iorfs):
    witness, cgroup = Witness(iorfs), iorfs.cgroup()
    witness.join(cgroup)
    path = iorfs.mountpoint()
    witness.do(f"iorfs --cgroup {cgroup} {path}")
    mount = iorfs.adopt(path)
    for _ in range(3):
        witness.mark("it")
        mount.read("summary.txt")
    assert {row["pid"] for row in mount.table("by=pid/table.tsv")} == {witness.pid}


def test_a_mount_in_a_pid_namespace_numbers_and_sees_only_that(iorfs):
    outsider, cgroup = Witness(iorfs), iorfs.cgroup()
    outsider.join(cgroup)
    inside = iorfs.spawn(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh"])
    script = f"""echo $$ >{cgroup}/cgroup.procs; mkdir m n
        iorfs --cgroup {cgroup} m; iorfs --pid $$ n; echo ready; read line
        test -e mark-init; sh -c 'test -e mark-$$; echo $$'
        for at in m n; do sed 1d $at/name~^mark-/by=name,pid/table.tsv | cut -f1,2; umount $at; done"""
    (iorfs.dir / "script").write_text(script)
    inside.popen.stdin.write(b". ./script\n")
    inside.popen.stdin.flush()
    assert inside.readline() == "ready\n"
    outsider.mark("outsider")
    child, *rows = inside.finish(stdin="\n").stdout.splitlines()
    assert sorted(rows) == sorted(["mark-init\t1", f"mark-{child}\t{child}"] * 2)


@pytest.mark.guest
def test_a_reused_pid_is_not_in_scope(iorfs):
    script = """mkdir m; sleep 600 & old=$!
        iorfs --pid $old m; kill $old; wait $old
        echo $((old - 1)) >/proc/sys/kernel/ns_last_pid
        sh -c 'test -e mark-new; echo $$'; echo $old
        cat m/name~^mark-/by=name/count.collapsed; umount m"""
    command = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script]
    new, old = iorfs.sh(command).split()
    assert new == old


def test_an_owner_loses_sight_of_a_process_that_leaves_the_mounts_cgroup(iorfs):
    allowed, elsewhere = iorfs.cgroup(), iorfs.cgroup()
    witness = Witness(iorfs)
    witness.join(allowed)
    mount = iorfs.mount("--cgroup", allowed, "--owner", NOBODY.name)
    mount.sh(f"echo scope pid {witness.pid} >ctl", user=NOBODY)
    witness.mark("inside")
    witness.join(elsewhere)
    witness.mark("outside")
    assert marks(mount) == {"inside": 1}
    assert mount.run(f"echo scope cgroup {elsewhere} >ctl", user=NOBODY, check=False).returncode
    assert "only root" in last_log(mount)


@pytest.mark.parametrize(
    "command, error, said",
    [
        ("scope pid 4194303", "ESRCH", "no process has the pid 4194303"),
        ("scope pid 1x", "EINVAL", "'1x' is no pid"),
        ("scope cgroup /etc", "EINVAL", "'/etc' is no cgroup v2 directory"),
        ("scope user root", "EINVAL", "give all, pid N..., cgroup PATH or comm NAME"),
    ],
)
def test_a_bad_scope_leaves_the_old_one(iorfs, command, error, said):
    witness = Witness(iorfs)
    mount = iorfs.attach(witness.process)
    assert refusal(mount.ctl, command) == error
    assert said in last_log(mount)
    witness.mark("still")
    assert marks(mount) == {"still": 1}


def test_the_variant_for_linux_6_1_gives_the_same_profile(iorfs):
    command = "mkdir -p a/b; echo abc >a/b/f; cat a/b/f a/absent | wc -c; rm -r a"
    mounts = [
        iorfs.command(["sh", "-c", command], "--syscalls", "openat,write,unlinkat", env=env)
        for env in ({}, {"IORFS_DEBUG": "probe-read"})
    ]
    assert mounts[1].status()["io_variant"] == "probe-read"
    first, second = (mount.collapsed("by-path/count.collapsed") for mount in mounts)
    assert first == second
