# SPDX-License-Identifier: MIT
"""inflight.tsv, recent.tsv, and the stacks of slow calls."""

import datetime
import mmap
import os
import signal
import struct
import time
from errno import ENOENT
from pathlib import Path

import pytest
from harness import wait_for, workload
from script import AT_FDCWD, DATA, Seen, syscall_numbers
from shell import Shell

MS = 1_000_000


def sleep(s, ms):
    s.nanosleep(struct.pack("qq", 0, ms * MS), 0)


def wait_inside(pid, call):
    proc = Path(f"/proc/{pid}")
    number = f"{syscall_numbers()[call]} "
    wait_for(
        lambda: "State:\tS" in (proc / "status").read_text()
        and (proc / "syscall").read_text().startswith(number),
        what=call,
    )


def inflight(mount, *columns):
    return [tuple(row[column] for column in columns) for row in mount.table("inflight.tsv")]


def test_an_open_that_hung_before_the_mount_shows_with_its_path(iorfs):
    os.mkfifo(iorfs.dir / "fifo")
    cat = iorfs.spawn(["cat", "fifo"])
    wait_for(lambda: Path(f"/proc/{cat.pid}/comm").read_text() == "cat\n")
    wait_inside(cat.pid, "openat")
    began = time.monotonic_ns()
    mount = iorfs.attach(cat)
    time.sleep(0.05)
    (row,) = mount.table("inflight.tsv")
    assert 50 * MS <= row.pop("age") <= time.monotonic_ns() - began
    assert row == {
        "process": "cat",
        "comm": "cat",
        "pid": cat.pid,
        "tid": cat.pid,
        "call": "openat",
        "path": f"{iorfs.dir}/fifo",
        "age-is": "at-least",
        "state": "S",
        "wchan": Path(f"/proc/{cat.pid}/wchan").read_text(),
    }


def test_a_read_that_hung_before_the_mount_shows_its_descriptor(s):
    os.mkfifo(s.dir / "fifo")
    s.read(s.open("fifo", os.O_RDWR), DATA, 1)
    s.start().resume()
    wait_inside(s.process.pid, "read")
    mount = s.rig.attach(s.process)
    assert inflight(mount, "call", "path") == [("read", f"{s.dir}/fifo")]


def test_a_call_seen_to_begin_has_its_exact_age_and_goes_when_it_ends(s):
    reader, writer = os.pipe()
    s.read(s.inherit(reader), DATA, 1)
    s.pause()
    mount = s.watch().mount
    before = time.monotonic_ns()
    s.process.resume()
    wait_inside(s.process.pid, "read")
    time.sleep(0.05)
    ((call, path, age, how),) = inflight(mount, "call", "path", "age", "age-is")
    assert (call, path, how) == ("read", "[pipe]", "exact")
    assert 50 * MS <= age <= time.monotonic_ns() - before
    os.close(writer)
    os.close(reader)
    s.process.wait_stopped()
    assert mount.table("inflight.tsv") == []


def test_calls_that_are_not_traced_are_in_flight_too_oldest_first(iorfs):
    sleepers = [iorfs.gated(["sleep", "600"]) for _ in range(3)]
    mount = iorfs.mount("--pid", ",".join(str(sleeper.pid) for sleeper in sleepers))
    order = [sleepers[i] for i in (1, 2, 0)]
    for sleeper in order:
        sleeper.resume()
        wait_inside(sleeper.pid, "clock_nanosleep")
    assert inflight(mount, "pid", "call", "path", "age-is") == [
        (sleeper.pid, "clock_nanosleep", "[none]", "exact") for sleeper in order
    ]


def test_a_name_that_spans_two_pages_is_whole_in_flight(s):
    os.mkfifo(s.dir / "long-fifo-name")
    (s.dir / "names").write_bytes(b"long-fifo-name\0".rjust(4096 + 7, b"x"))
    start, fixed_private = 0x7_0000_0000, 0x12
    s.mmap(start, 8192, 1, fixed_private, s.open("names", os.O_RDONLY), 0)
    s.begin()
    s.openat(AT_FDCWD, start + 4096 - 8, os.O_RDONLY)
    mount = s.watch().mount
    s.process.resume()
    wait_inside(s.process.pid, "openat")
    assert inflight(mount, "path") == [(f"{s.dir}/long-fifo-name",)]


@pytest.mark.parametrize("collect", ["io", "io,offcpu"])
def test_a_name_on_a_page_that_a_stalled_server_owes_stalls_no_reader(s, iorfs, collect):
    (s.dir / "name").write_bytes(b"absent\0")
    folder = iorfs.mountpoint()
    server = iorfs.spawn([workload("mirror", "-lfuse3"), folder, "foreground"])
    server.readline()
    name = s.mmap(0, 4096, mmap.PROT_READ, mmap.MAP_PRIVATE, s.open(f"{folder}/name", 0), 0)
    s.begin()
    s.access(name, 0)
    process = s.start()
    server.popen.send_signal(signal.SIGSTOP)
    server.wait_stopped()
    try:
        process.resume()
        wait_for(lambda: "State:\tD" in Path(f"/proc/{process.pid}/status").read_text())
        mount = iorfs.attach(process, "--collect", collect)
        assert inflight(mount, "call", "path", "state") == [("access", "[unknown]", "D")]
        assert mount.status()["lost"] == 0
    finally:
        server.kill()
        iorfs.sh(["umount", "--lazy", folder])


def test_a_name_far_into_a_large_mapped_file_shows_in_flight(s):
    os.mkfifo(s.dir / "fifo")
    start, fixed_private, offset = 0x7_0000_0000, 0x12, 17 << 20 | 5 << 12
    (s.dir / "names").write_bytes(bytes(offset) + b"fifo\0" + bytes(3 << 20))
    s.mmap(start, 20 << 20, mmap.PROT_READ, fixed_private, s.open("names", os.O_RDONLY), 4096)
    s.begin()
    s.openat(AT_FDCWD, start + offset - 4096, os.O_RDONLY)
    mount = s.watch().mount
    s.process.resume()
    wait_inside(s.process.pid, "openat")
    assert inflight(mount, "path") == [(f"{s.dir}/fifo",)]


def test_calls_on_our_own_mount_are_neither_in_flight_nor_recent(iorfs):
    script = "read where; cat $where/inflight.tsv; stat $where/absent; exec cat $where/next=1h/summary.txt"
    shell = iorfs.spawn(["sh", "-c", script])
    mount = iorfs.attach(shell)
    mount.ctl("slow 0")
    shell.popen.stdin.write(f"{mount}\n".encode())
    shell.popen.stdin.flush()
    wait_for(lambda: mount.status()["waiting_readers"])
    assert mount.table("inflight.tsv") == []
    assert "libc.so" in mount.read("recent.tsv")
    assert str(mount.path) not in mount.read("recent.tsv")


def test_a_call_keeps_its_path_however_many_others_come_meanwhile(iorfs):
    os.mkfifo(iorfs.dir / "fifo")
    waiter = iorfs.gated("read line <>fifo")
    flood = iorfs.gated([workload("load", "-static"), "missing", 1, 100_000, "absent"])
    again = iorfs.gated([workload("load", "-static"), "missing", 1, 100_000, "gone"])
    mount = iorfs.mount("--pid", f"{waiter.pid},{flood.pid},{again.pid}")
    waiter.resume()
    wait_inside(waiter.pid, "read")
    (iorfs.dir / "fifo").rename(iorfs.dir / "renamed")
    for process in (flood, again):
        process.finish()
        mount.ctl("reset")
    assert inflight(mount, "process", "path") == [("bash", f"{iorfs.dir}/fifo")]
    (iorfs.dir / "renamed").write_text("\n")
    waiter.finish()
    assert Seen(mount, iorfs.dir).paths("bytes") == {"./fifo read": 1}
    assert mount.losses() == {}


def test_recent_lists_the_calls_of_at_least_slow(s):
    s.stat("quick", DATA, fails=ENOENT)
    sleep(s, 600)
    mount = s.watch("stat,nanosleep").mount
    mount.ctl("slow 500ms")
    before = datetime.datetime.now(datetime.timezone.utc)
    s.process.finish()
    after = datetime.datetime.now(datetime.timezone.utc)
    (row,) = mount.table("recent.tsv")
    ended = datetime.datetime.fromisoformat(row.pop("time"))
    assert before + datetime.timedelta(milliseconds=599) <= ended <= after
    assert row == {
        "process": "script",
        "tid": s.process.pid,
        "call": "nanosleep",
        "path": "[none]",
        "result": 0,
        "duration": mount.total("syscall=nanosleep/by-path/duration.collapsed"),
    }


def test_slow_0_lists_every_call_in_order_and_a_reset_empties_the_list(s):
    fd = s.create("f")
    s.begin()
    s.write(fd, DATA, 7)
    s.stat("tab\there", DATA, fails=ENOENT)
    s.prctl(15, "=1+1")
    s.close(fd)
    mount = s.watch().mount
    mount.ctl("slow 0")
    s.process.finish()
    rows = mount.table("recent.tsv")
    assert [(row["process"], row["call"], row["path"], row["result"]) for row in rows] == [
        ("script", "write", f"{s.dir}/f", 7),
        ("script", "stat", f"{s.dir}/tab%09here", "ENOENT"),
        ("%3D1+1", "close", f"{s.dir}/f", 0),
    ]
    mount.ctl("reset")
    assert mount.table("recent.tsv") == []


def test_recent_keeps_the_last_10000(iorfs):
    process = iorfs.gated([workload("load", "-static"), "missing", 1, 40_000, "absent"])
    mount = iorfs.attach(process, "--syscalls", "access")
    mount.ctl("slow 0")
    process.finish()
    names = [row["path"].rsplit("/", 1)[1] for row in mount.table("recent.tsv")]
    assert names == [f"file{i}" for i in range(30_000, 40_000)]
    assert mount.losses() == {}


def test_a_stop_keeps_the_recent_calls_and_has_none_in_flight(iorfs):
    shell = Shell(iorfs, "--slow", "0", "--syscalls", "write")
    mount = shell.mount

    def sizes():
        return [row["result"] for row in mount.table("recent.tsv") if row["path"] != "[pipe]"]

    shell.write("a", 1)
    mount.ctl("stop io")
    shell.write("a", 2)
    assert (sizes(), mount.table("inflight.tsv")) == ([1], [])
    mount.ctl("start io")
    shell.write("a", 4)
    assert sizes() == [1, 4]
    mount.ctl("stop io", "reset")
    assert mount.read("recent.tsv") == "time\tprocess\ttid\tcall\tpath\tresult\tduration\n"


def test_only_calls_of_at_least_that_time_get_their_stack(iorfs):
    process = iorfs.gated([workload("slow_read", "-fomit-frame-pointer")])
    mount = iorfs.attach(process, "--syscalls", "read")
    mount.ctl("stacks 300ms")
    process.step()
    stacks = mount.collapsed("type=anon/by=stack/count.collapsed")
    assert stacks.pop("[none]") == 1
    ((stack, count),) = stacks.items()
    assert count == 1 and ";main;load_settings;read_after;" in stack

    mount.ctl("stacks off", "reset")
    process.finish()
    assert mount.collapsed("type=anon/by=stack/count.collapsed") == {"[none]": 1}


def test_calls_past_the_rate_of_stacks_still_count(iorfs):
    (iorfs.dir / "f").write_text("x")
    process = iorfs.gated([workload("load", "-static"), "preads", 1, 100_000, "f"])
    mount = iorfs.attach(process, "--syscalls", "pread64")
    mount.ctl("stacks 0")
    process.finish()
    stacks = mount.collapsed("by=stack/count.collapsed")
    status = mount.status()
    assert sum(stacks.values()) == mount.total("by-path/bytes.collapsed") == 100_000
    assert any(";main;" in stack for stack in stacks)
    skipped = status["io_stacks_rate_limited"] + status["io_stacks_no_room"]
    assert stacks.get("[truncated]", 0) == skipped
