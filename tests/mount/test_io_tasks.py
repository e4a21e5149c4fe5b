# SPDX-License-Identifier: MIT
"""Calls whose entry and exit do not pair up in the usual way."""

import os
import platform
import signal
import struct
from pathlib import Path

import pytest
from harness import lacking, wait_for, workload
from script import DATA, Seen, syscall_numbers


def wait_inside(process, call):
    """Until it sleeps in that call."""
    files = Path(f"/proc/{process.pid}")
    wait_for(
        lambda: "State:\tS" in (files / "status").read_text()
        and (files / "syscall").read_text().split()[0] == str(syscall_numbers()[call]),
        what=call,
    )


def interrupt(process):
    """A stop makes the kernel abandon a sleeping call, and begin it again afterwards."""
    os.kill(process.pid, signal.SIGSTOP)
    process.wait_stopped()
    process.resume()


@pytest.mark.parametrize("mode", ["threads", "processes"])
def test_tasks_that_live_for_one_call(iorfs, mode):
    (iorfs.dir / "f").write_text("x")
    mount = iorfs.command([workload("load", "-static"), mode, 2, 500, "f"])
    seen = Seen(mount, iorfs.dir)
    assert seen.paths(only="pread64") == {"./f pread64": 1000}
    assert list(seen.by("tid", only="pread64").values()) == [1] * 1000
    assert len(seen.by("pid", only="pread64")) == (2 if mode == "threads" else 1000)
    assert seen.paths("gap", only="pread64") == {}
    assert mount.losses() == {}


def test_exec_from_a_thread_that_is_not_the_leader(iorfs):
    program = workload("thread_exec", "-static")
    (iorfs.dir / "next").symlink_to(program)
    mount = iorfs.command([program])
    seen = Seen(mount, iorfs.dir)
    assert mount.result.stdout == "abc"
    assert seen.by("process,comm", "bytes", only="write") == {
        "thread_exec worker": 1,
        "next next": 2,
    }
    (row,) = mount.table("name=next/by=syscall,process,comm,errno/table.tsv")
    assert [row[key] for key in ("syscall", "process", "comm", "errno", "count")] == [
        *("execve", "thread_exec", "worker", "OK", 1)
    ]
    (after,) = mount.table("process=next/syscall=write/by=pid,tid/table.tsv")
    assert after["tid"] == after["pid"]
    assert mount.losses() == {}


def test_a_restarted_call_counts_for_each_attempt_and_is_no_error(s):
    reader, writer = os.pipe()
    with open(reader, "rb", 0), open(writer, "wb", 0):
        s.read(s.inherit(reader), DATA, 9)
        seen = s.watch()
        s.process.resume()
        for _ in range(2):
            wait_inside(s.process, "read")
            interrupt(s.process)
        wait_inside(s.process, "read")
        os.write(writer, b"abc")
        s.process.finish()
    assert seen.paths() == {"[pipe] read": 3}
    assert seen.paths("errors") == {}
    assert seen.paths("bytes") == {"[pipe] read": 3}


def test_a_sleep_goes_on_as_restart_syscall(s):
    s.nanosleep(struct.pack("qq", 100, 0), 0)
    seen = s.watch("nanosleep,restart_syscall")
    s.process.resume()
    wait_inside(s.process, "nanosleep")
    interrupt(s.process)
    wait_inside(s.process, "restart_syscall")
    os.kill(s.process.pid, signal.SIGSTOP)
    s.process.wait_stopped()
    assert seen.calls() == {"nanosleep": 1, "restart_syscall": 1}
    assert seen.calls("errors") == {}


def test_a_fork_counts_once_though_it_returns_twice(s):
    s.fork()
    s.fork()
    assert s.run("clone").calls() == {"clone": 2}


def test_a_call_that_began_before_the_watch_gets_no_invented_duration(s):
    reader, writer = os.pipe()
    with open(reader, "rb", 0), open(writer, "wb", 0):
        s.read(s.inherit(reader), DATA, 9)
        s.stat(".", DATA)
        s.start().resume()
        wait_inside(s.process, "read")
        seen = Seen(s.rig.attach(s.process), s.dir)
        os.write(writer, b"abc")
        s.process.finish()
    assert seen.paths(only="stat") == {". stat": 1}
    assert seen.paths(only="read") in ({}, {"[pipe] read": 1})
    uptime_ns = float(Path("/proc/uptime").read_text().split()[0]) * 1e9
    assert sum(seen.calls("duration").values()) < uptime_ns / 2


@pytest.mark.parametrize("bits", [32, 64])
def test_int_0x80_has_the_numbers_and_registers_of_i386(iorfs, bits):
    if platform.machine() != "x86_64":
        lacking("needs x86-64")
    programs = {
        32: workload("int80", "-m32 -static -nostdlib -fno-pie -e start"),
        64: workload("int80", "-m64 -static -nostdlib -fno-pie -e start"),
    }
    if iorfs.sh(f"{programs[bits]} || echo no"):
        lacking("needs a kernel with 32-bit calls")
    seen = Seen(iorfs.command([programs[bits]]), iorfs.dir)
    calls = ["open", "write", "pread64", "close", *["fstat"] * (bits == 64)]
    failed = {"./absent access": 1, "[badfd] read": 1}
    counted = {key: n for key, n in seen.paths().items() if not key.endswith(" execve")}
    assert counted == {f"./f {call}": 1 for call in calls} | failed
    assert seen.paths("errors") == failed
    assert seen.paths("bytes") == {"./f write": 7, "./f pread64": 3}
    assert seen.by("flags", only="open") == {"O_RDWR+O_CREAT": 1}
