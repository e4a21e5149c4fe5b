# SPDX-License-Identifier: MIT
"""The fields of the I/O profile, other than the path."""

import fcntl
import os
import socket
import struct
from errno import EBADF, EEXIST, EISDIR, ENOENT, ENOTTY
from os import O_APPEND, O_CLOEXEC, O_CREAT, O_DIRECTORY, O_EXCL, O_RDONLY, O_RDWR, O_WRONLY

from script import AT_FDCWD, DATA

PR_SET_NAME = 15
CLONE_NEWPID = 0x20000000
UNITS_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}


def test_errno_is_the_name_of_the_error_or_ok(s):
    fd = s.directory(".")
    s.begin()
    s.stat("absent", DATA, fails=ENOENT)
    s.stat(".", DATA)
    s.mkdir(".", 0o755, fails=EEXIST)
    s.read(fd, DATA, 1, fails=EISDIR)
    s.ioctl(fd, 0x5401, DATA, fails=ENOTTY)
    s.close(99, fails=EBADF)
    assert s.run().by("syscall,errno") == {
        "stat ENOENT": 1,
        "stat OK": 1,
        "mkdir EEXIST": 1,
        "read EISDIR": 1,
        "ioctl ENOTTY": 1,
        "close EBADF": 1,
    }


def flag_sets(seen, only):
    rows = seen.by("name,flags", only=only)
    return {name: set(flags.split("+")) for name, flags in (key.split(" ") for key in rows)}


def test_flags_are_those_of_the_open(s):
    s.rig.sh("touch a b e g; mkdir d")
    s.open("a", O_RDONLY)
    s.openat(AT_FDCWD, "b", O_WRONLY | O_APPEND)
    s.openat(AT_FDCWD, "c", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0o644)
    s.open("d", O_DIRECTORY | os.O_NONBLOCK)
    s.openat2(AT_FDCWD, "e", struct.pack("3Q", O_WRONLY | os.O_TRUNC, 0, 0), 24)
    s.open("absent", O_WRONLY | os.O_NOFOLLOW, fails=ENOENT)
    s.open("g", O_WRONLY | os.O_SYNC)
    s.creat("h", 0o644)
    seen = s.run()
    assert "b O_WRONLY+O_APPEND" in seen.by("name,flags")
    assert flag_sets(seen, "open openat openat2 creat") == {
        "a": {"O_RDONLY"},
        "b": {"O_WRONLY", "O_APPEND"},
        "c": {"O_RDWR", "O_CREAT", "O_EXCL", "O_CLOEXEC"},
        "d": {"O_RDONLY", "O_DIRECTORY", "O_NONBLOCK"},
        "e": {"O_WRONLY", "O_TRUNC"},
        "absent": {"O_WRONLY", "O_NOFOLLOW"},
        "g": {"O_WRONLY", "O_SYNC"},
        "h": {"O_WRONLY", "O_CREAT", "O_TRUNC"},
    }


def test_a_filter_on_flags_matches_any_one_flag(s):
    s.create("log", O_WRONLY | O_APPEND)
    s.create("data", O_WRONLY)
    rows = s.run().mount.table("flags=O_APPEND/by=name/table.tsv")
    assert [(row["name"], row["count"]) for row in rows] == [("log", 1)]


def test_flags_of_fcntl_are_its_command(s):
    fd = s.create("f")
    s.begin()
    lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
    s.fcntl(fd, fcntl.F_GETFL)
    s.fcntl(fd, fcntl.F_SETFD, 1)
    s.fcntl(fd, fcntl.F_SETLK, lock)
    s.fcntl(fd, fcntl.F_SETLKW, lock)
    s.fcntl(fd, fcntl.F_OFD_GETLK, lock)
    s.fcntl(fd, fcntl.F_DUPFD, 0)
    s.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 0)
    commands = "GETFL SETFD SETLK SETLKW OFD_GETLK DUPFD DUPFD_CLOEXEC".split()
    assert s.run().by("flags") == {f"F_{command}": 1 for command in commands}


def test_name_is_the_last_component(s):
    s.rig.sh("mkdir a b")
    for folder in "ab":
        s.stat(f"{folder}/config.h", DATA, fails=ENOENT)
    s.stat("a/", DATA)
    s.create("b/notes.txt")
    assert s.run().by("name") == {"config.h": 2, "a": 1, "notes.txt": 1}


def test_type_is_that_of_the_descriptor(s):
    master, terminal = os.openpty()
    with open(master, "rb", 0), open(terminal, "rb", 0):
        kinds = {
            "file": [s.create("f")],
            "dir": [s.directory("."), s.directory("/")],
            "pipe": s.pair("pipe2"),
            "socket": [s.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)],
            "tty": [s.inherit(terminal), s.inherit(master)],
            "device": [s.open("/dev/null", O_RDONLY)],
            "anon": [s.eventfd2(0, 0)],
        }
        s.begin()
        for times, fds in enumerate(kinds.values(), 1):
            for fd in list(fds) * times:
                s.fstat(fd, DATA)
        s.fstat(99, DATA, fails=EBADF)
        expected = {kind: len(fds) * times for times, (kind, fds) in enumerate(kinds.items(), 1)}
        assert s.run().by("type") == expected | {"none": 1}


def test_an_open_has_the_type_of_what_it_opened(s):
    s.create("f")
    s.directory(".")
    s.open("/dev/null", O_RDONLY)
    s.open("absent", O_RDONLY, fails=ENOENT)
    assert s.run().by("type") == {"file": 1, "dir": 1, "device": 1, "none": 1}


def test_size_is_the_power_of_two_at_or_below_the_bytes_moved(s):
    fd = s.open("/dev/null", O_WRONLY)
    for size in (0, 1, 2, 3, 1023, 1024, 4095, 4096, 8191, 1 << 20, (16 << 20) - 1):
        s.write(fd, DATA, size)
    sizes = {"0": 1, "1": 1, "2": 2, "512": 1, "1K": 1, "2K": 1, "4K": 2, "1M": 1, "8M": 1}
    assert s.run().by("size", only="write") == sizes


def nanoseconds(edge):
    number = edge.rstrip("nums")
    return int(number) * UNITS_NS.get(edge[len(number) :], 0)


def test_latency_is_the_bucket_that_holds_the_duration(s):
    for i in range(400):
        s.stat(f"n{i}", DATA, fails=ENOENT)
    for us in (1, 150, 300, 700, 1500, 3000, 7000, 15000, 30000):
        s.nanosleep(struct.pack("qq", 0, us * 1000), 0)
    rows = s.run("stat,nanosleep").mount.table("by=path,latency/table.tsv")
    edges = [0] + [step * 10**power for power in range(2, 12) for step in (1, 2, 5)]
    assert sum(row["count"] for row in rows) == 409
    for row in rows:
        low = nanoseconds(row["latency"])
        high = edges[edges.index(low) + 1]
        assert low * row["count"] <= row["duration"] < high * row["count"], row


def test_process_comm_pid_and_tid_follow_a_new_name(s):
    s.stat(".", DATA)
    s.prctl(PR_SET_NAME, "new name")
    s.stat(".", DATA)
    s.stat(".", DATA)
    seen = s.run()
    pid = s.process.pid
    assert seen.by("process,comm,pid,tid") == {
        f"script script {pid} {pid}": 1,
        f"new name new name {pid} {pid}": 2,
    }


def test_a_pid_is_as_the_mount_sees_it_and_not_as_its_namespace_does(s):
    s.unshare(CLONE_NEWPID)
    s.fork()
    s.read(s.open("/proc/self/stat", O_RDONLY), DATA, 1)
    seen = s.run()
    (path,) = seen.paths(only="read")
    pid = int(path.split("/")[2])
    assert pid not in (1, s.process.pid)
    assert seen.by("pid,tid") == {f"{pid} {pid}": 2}


def test_cgroup_is_the_one_at_the_time_of_the_call(s):
    groups = [s.rig.cgroup(), s.rig.cgroup()]
    for times in (1, 2):
        for _ in range(times):
            s.stat(".", DATA)
        s.pause()
    seen = s.watch()
    names = []
    for group in groups:
        (group / "cgroup.procs").write_text(str(s.process.pid))
        names.append(s.rig.sh(f"sed -n s/^0:://p /proc/{s.process.pid}/cgroup").strip())
        s.process.step()
    assert seen.by("cgroup") == {names[0]: 1, names[1]: 2}
