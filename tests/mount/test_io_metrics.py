# SPDX-License-Identifier: MIT
"""What each metric of the I/O profile adds up."""

import os
import socket
import struct
import time
from errno import EAGAIN, EBADF, ENOENT
from os import O_RDONLY, O_WRONLY
from pathlib import Path

import pytest
from harness import wait_for
from script import DATA, message, vector

METRICS = "count errors duration gap bytes bytes-read bytes-written bytes-disk".split()
MS = 1_000_000


def sleep(s, ms):
    s.nanosleep(struct.pack("qq", 0, ms * MS), 0)


def timed_finish(process):
    start = time.monotonic_ns()
    process.finish()
    return time.monotonic_ns() - start


def test_count_and_errors(s):
    fd = s.create("f", O_WRONLY)
    s.begin()
    for _ in range(3):
        s.write(fd, DATA, 1)
        s.stat("absent", DATA, fails=ENOENT)
    s.stat("f", DATA)
    s.read(fd, DATA, 1, fails=EBADF)
    seen = s.run()
    assert seen.paths() == {"./f write": 3, "./absent stat": 3, "./f stat": 1, "./f read": 1}
    assert seen.paths("errors") == {"./absent stat": 3, "./f read": 1}


def test_every_kind_of_read_and_write_moves_bytes(s):
    fd = s.create("f")
    s.begin()
    s.write(fd, DATA, 100)
    s.pwrite64(fd, DATA, 2, 0)
    s.writev(fd, vector(3), 2)
    s.pwritev(fd, vector(4), 2, 0, 0)
    s.pwritev2(fd, vector(5), 2, 0, 0, 0)
    s.lseek(fd, 7, os.SEEK_SET)
    s.read(fd, DATA, 6)
    s.pread64(fd, DATA, 7, 0)
    s.readv(fd, vector(8), 2)
    s.preadv(fd, vector(9), 2, 0, 0)
    s.preadv2(fd, vector(10), 2, 0, 0, 0)
    seen = s.run()
    writes = {"write": 100, "pwrite64": 2, "writev": 3, "pwritev": 4, "pwritev2": 5}
    reads = {"read": 6, "pread64": 7, "readv": 8, "preadv": 9, "preadv2": 10}
    assert seen.calls("bytes-written") == writes
    assert seen.calls("bytes-read") == reads
    assert seen.calls("bytes") == writes | reads


def test_bytes_are_those_moved_and_not_those_asked_for(s):
    (s.dir / "f").write_text("abc")
    fd = s.open("f", O_RDONLY)
    s.read(fd, DATA, 100)
    s.read(fd, DATA, 100)
    s.write(fd, DATA, 100, fails=EBADF)
    assert s.run().paths("bytes") == {"./f read": 3}


def test_bytes_add_up_past_32_bits(s):
    fd = s.open("/dev/null", O_WRONLY)
    for _ in range(300):
        s.write(fd, DATA, 16 << 20)
    assert s.run().paths("bytes") == {"/dev/null write": 300 * (16 << 20)}


def test_socket_calls_move_bytes_and_a_peek_moves_none(s):
    near, far = s.pair("socketpair", socket.AF_UNIX, socket.SOCK_DGRAM, 0)
    s.sendto(near, DATA, 3, 0, 0, 0)
    s.recvfrom(far, DATA, 99, socket.MSG_PEEK, 0, 0)
    s.recvmsg(far, message(99), socket.MSG_PEEK)
    s.recvmmsg(far, message(99), 1, socket.MSG_PEEK, 0)
    s.recvfrom(far, DATA, 99, 0, 0, 0)
    s.sendmsg(near, message(5), 0)
    s.recvmsg(far, message(99), 0)
    s.sendmmsg(near, message(7), 2, 0)
    s.recvmmsg(far, message(99), 2, 0, 0)
    s.recvfrom(far, DATA, 99, socket.MSG_DONTWAIT, 0, 0, fails=EAGAIN)
    seen = s.run()
    assert seen.calls("bytes-written") == {"sendto": 3, "sendmsg": 5, "sendmmsg": 14}
    assert seen.calls("bytes-read") == {"recvfrom": 3, "recvmsg": 5, "recvmmsg": 14}


def test_other_calls_that_return_a_number_move_no_bytes(s):
    (s.dir / "link").symlink_to("target")
    fd = s.create("f")
    s.getdents64(s.directory("."), DATA, 4096)
    s.readlink("link", DATA, 99)
    s.lseek(fd, 500, os.SEEK_SET)
    s.dup(fd)
    s.ftruncate(fd, 4096)
    s.mmap(0, 4096, 1, 1, fd, 0)
    seen = s.run()
    assert [seen.paths(m) for m in ("bytes", "bytes-read", "bytes-written")] == [{}, {}, {}]


@pytest.mark.parametrize("call", ["sendfile", "copy_file_range", "splice"])
def test_a_transfer_adds_bytes_read_and_nothing_else_under_its_source(s, call):
    (s.dir / "from").write_bytes(bytes(300))
    source = s.open("from", O_RDONLY)
    target = s.pair("pipe2")[1] if call == "splice" else s.create("to")
    s.begin()
    sleep(s, 1)
    for _ in range(2):
        if call == "sendfile":
            s.sendfile(target, source, 0, 200)
        else:
            getattr(s, call)(source, 0, target, 0, 200, 0)
    seen = s.run()
    to = f"[pipe] {call}" if call == "splice" else f"./to {call}"
    assert seen.paths() == {to: 2}
    assert seen.paths("bytes") == seen.paths("bytes-written") == {to: 300}
    assert seen.paths("bytes-read") == {f"./from {call}": 300}
    assert list(seen.paths("duration")) == list(seen.paths("gap")) == [to]


def test_a_failed_transfer_adds_nothing_under_its_source(s):
    source, target = s.create("from"), s.create("to", O_RDONLY)
    s.begin()
    s.sendfile(target, source, 0, 200, fails=EBADF)
    seen = s.run()
    assert seen.paths("errors") == {"./to sendfile": 1}
    assert [row["count"] for row in seen.mount.table("by-path/table.tsv")] == [1]


def test_duration_is_exit_minus_entry(s):
    fd = s.create("f")
    s.begin()
    sleep(s, 30)
    s.close(fd)
    seen = s.watch("nanosleep,close")
    elapsed = timed_finish(s.process)
    durations = seen.calls("duration")
    assert durations["nanosleep"] >= 30 * MS and durations["close"] > 0
    assert sum(durations.values()) + sum(seen.calls("gap").values()) <= elapsed


def test_duration_can_pass_32_bits(s):
    reader, writer = os.pipe()
    s.read(s.inherit(reader), DATA, 1)
    seen = s.watch()
    start = time.monotonic_ns()
    s.process.resume()
    wait_for(lambda: Path(f"/proc/{s.process.pid}/syscall").read_text().startswith("0 "))
    time.sleep(4.3)
    os.close(writer)
    s.process.finish()
    os.close(reader)
    assert 2**32 < seen.calls("duration")["read"] <= time.monotonic_ns() - start


def test_gap_runs_from_the_previous_traced_call_and_is_0_for_the_first(s):
    sleep(s, 10)
    s.stat("first", DATA, fails=ENOENT)
    sleep(s, 20)
    s.getppid()
    sleep(s, 20)
    s.stat("second", DATA, fails=ENOENT)
    seen = s.watch()
    elapsed = timed_finish(s.process)
    gaps = seen.paths("gap")
    assert list(gaps) == ["./second stat"]
    assert 40 * MS <= gaps["./second stat"] <= elapsed - 10 * MS


def test_gap_is_0_for_the_first_call_of_a_child(s):
    s.stat("parent", DATA, fails=ENOENT)
    s.fork()
    s.stat("child", DATA, fails=ENOENT)
    assert s.run().paths("gap") == {}


def cold_file(path, size):
    with open(path, "wb") as file:
        file.write(os.urandom(size))
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fetched_by(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split("\nread_bytes: ")[1].split()[0])


def test_bytes_disk_is_what_came_from_storage(s):
    size = 1 << 20
    cold_file(s.dir / "f", size)
    fd = s.open("f", O_RDONLY)
    s.fadvise64(fd, 0, 0, os.POSIX_FADV_RANDOM)
    s.begin()
    s.read(fd, DATA, size)
    s.pread64(fd, DATA, size, 0)
    s.pause()
    seen = s.watch()
    before = fetched_by(s.process.pid)
    s.process.step()
    fetched = fetched_by(s.process.pid) - before
    if fetched < size:
        pytest.skip("needs a temporary folder on a block device")
    assert seen.paths("bytes-disk") == {"./f read": fetched}
    assert seen.paths("bytes") == {"./f read": size, "./f pread64": size}


def test_every_view_has_the_same_total_of_each_metric(iorfs):
    mount = iorfs.command("tar -cf x.tar /usr/include/linux 2>&1; cp x.tar y.tar; ! ls absent")
    for metric in METRICS:
        views = ("by-path", "by-syscall", "by-process", "by=errno", "by=size,latency", "by=tid")
        totals = {mount.total(f"{view}/{metric}.collapsed") for view in views}
        totals.add(sum(row[metric] for row in mount.table("by-path/table.tsv")))
        assert len(totals) == 1, metric
        assert totals != {0} or metric == "bytes-disk"
