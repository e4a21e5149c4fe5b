# SPDX-License-Identifier: MIT
"""PostgreSQL under pgbench and nginx under wrk, with all collectors, against their own counters."""

import collections
import os
import re
import signal
import time

import pytest
from harness import COLLECT_ALL, frames, need, wait_for
from harness.servers import Nginx, Postgres

pytestmark = pytest.mark.timeout(300)

WAL = "name~^[0-9A-F]{24}$"
BLOCK = 8192


def total(mount, where, metric="count"):
    return mount.total(f"{where}/by=process/{metric}.collapsed")


def cpu_ns(cgroup):
    return int(re.findall(r"usage_usec (\d+)", (cgroup / "cpu.stat").read_text())[0]) * 1000


def io_losses(mount):
    return {key: value for key, value in mount.losses().items() if key.startswith("io_")}


class Database:
    """A backend reports its counters when it ends, and the background processes now and then."""

    def __init__(self, rig):
        self.cgroup = rig.cgroup()
        self.server = Postgres(rig, self.cgroup, "shared_buffers=4MB", "wal_level=minimal",
                               "max_wal_senders=0")  # fmt: skip
        self.mount = rig.mount("--cgroup", self.cgroup, *COLLECT_ALL)
        self.mount.ctl("start cpu hz=499")
        self.rig = rig

    def counters(self, sql):
        """Their values once they have come to rest."""
        seen = [None]

        def rests():
            time.sleep(0.25)
            seen.append([int(cell) for cell in self.server.query(sql)])
            return seen[-1] == seen[-2]

        wait_for(rests, what="the counters to rest")
        return seen[-1]

    def run(self, sql, *options):
        """What a run of pgbench adds to the counters. The profile then holds just that run."""
        self.server.query("CHECKPOINT")
        before = self.counters(sql)
        self.mount.ctl("reset")
        self.cpu_before = cpu_ns(self.cgroup)
        self.rig.sh(self.server.pgbench("--no-vacuum", "--client=4", *options), timeout=200)
        return [after - first for after, first in zip(self.counters(sql), before)]


@pytest.fixture(scope="module")
def database(module_iorfs):
    return Database(module_iorfs)


def test_postgres_writes_and_syncs_its_log_as_often_as_it_says(database):
    mount = database.mount
    writes, syncs = database.run("SELECT wal_write, wal_sync FROM pg_stat_wal", "-t", 100)
    assert syncs >= 100
    assert total(mount, f"syscall=pwrite64/{WAL}") == writes
    assert total(mount, f"syscall=fdatasync/{WAL}") == syncs
    assert total(mount, f"syscall=pwrite64/{WAL}", "bytes") % BLOCK == 0
    assert io_losses(mount) == {}

    waits = mount.collapsed("offcpu/by-stack/duration.collapsed")
    assert any(re.search(r";PostgresMain;.*;WaitEventSetWait;", stack) for stack in waits)
    assert "pg_wal" in mount.read("summary.txt")


def test_postgres_reads_as_many_blocks_as_it_says(database):
    mount = database.mount
    (blocks,) = database.run("SELECT sum(blks_read) FROM pg_stat_database", "-S", "-t", 1000)
    tables = "syscall=pread64/path~pgdata.(base|global)"
    assert blocks > 1000
    assert total(mount, tables) == blocks
    assert total(mount, tables, "bytes-read") == blocks * BLOCK

    (table,) = database.server.query("SELECT pg_relation_filepath('pgbench_accounts')")
    reads = mount.collapsed("syscall=pread64/by=path/count.collapsed")
    assert max(reads, key=reads.get) == frames(database.server.data / table)
    sockets = mount.collapsed("syscall=sendto/by=path/count.collapsed")
    assert list(sockets) == [f"[socket];tcp;127.0.0.1:{database.server.port}"]

    # Samples are an estimate, and a loaded machine makes it a rough one.
    used = cpu_ns(database.cgroup) - database.cpu_before
    assert used / 2 < total(mount, "cpu", "duration") < used * 2
    assert total(mount, "cpu/stack=PostgresMain", "samples") > total(mount, "cpu", "samples") / 2


def test_nginx_serves_the_requests_and_bytes_that_it_logs(iorfs):
    wrk = [need("wrk"), "--threads=1", "--connections=4", "--duration=1s"]
    cgroup = iorfs.cgroup()
    server = Nginx(iorfs, cgroup)
    (server.root / "page").write_bytes(bytes(20_000))
    mount = iorfs.mount("--cgroup", cgroup, *COLLECT_ALL)
    for client in [iorfs.spawn([*wrk, f"{server.url}/{name}"]) for name in ("page", "absent")]:
        client.finish()
    os.kill(server.process.pid, signal.SIGQUIT)
    server.process.finish()

    lines = [line.split() for line in server.log.read_text().splitlines()]
    requests = collections.Counter(line[0] for line in lines)
    socket = f"[socket];tcp;127.0.0.1:{server.port}"
    page, absent, log = map(frames, (server.root / "page", server.root / "absent", server.log))
    counts, errors, read, written = (
        mount.collapsed(f"by-path/{metric}.collapsed")
        for metric in ("count", "errors", "bytes-read", "bytes-written")
    )
    assert requests["/page"] > 10 and requests["/absent"] > 10
    assert counts[f"{page};syscall`openat"] == requests["/page"]
    assert errors[f"{absent};syscall`openat"] == requests["/absent"]
    assert counts[f"{log};syscall`write"] == len(lines)
    assert written[f"{log};syscall`write"] == server.log.stat().st_size
    assert read[f"{page};syscall`sendfile"] == sum(int(x[3]) for x in lines if x[0] == "/page")
    assert read[f"{socket};syscall`recvfrom"] == sum(int(line[4]) for line in lines)
    sent = written[f"{socket};syscall`writev"] + written[f"{socket};syscall`sendfile"]
    assert sent == sum(int(line[2]) for line in lines)
    assert io_losses(mount) == {}

    assert total(mount, "cpu/stack=ngx_process_events_and_timers", "samples") > 0
    assert total(mount, "threads/process=nginx", "duration") > 1e9
