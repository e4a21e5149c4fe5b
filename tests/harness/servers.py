# SPDX-License-Identifier: MIT
"""Debian's PostgreSQL and nginx, on loopback, each with all of its processes in a cgroup."""

import contextlib
import shlex
import socket
from collections.abc import Sequence
from pathlib import Path

from .machine import lacking, need
from .process import NOBODY, Process, Word, run, wait_for, words
from .rig import Rig

AS_NOBODY = ["setpriv", f"--reuid={NOBODY.uid}", f"--regid={NOBODY.gid}", "--clear-groups"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def spawn_in(rig: Rig, cgroup: Path, command: Sequence[Word]) -> Process:
    process = rig.gated(command)
    (cgroup / "cgroup.procs").write_text(f"{process.pid}")
    process.resume()
    return process


class Postgres:
    """A new cluster in self.data, with the tables of pgbench."""

    def __init__(self, rig: Rig, cgroup: Path, *settings: str) -> None:
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin = found[-1].parent if found else lacking("needs postgresql")
        self.data, self.port = rig.dir / "pgdata", free_port()
        self._login: list[Word] = ["-h", "127.0.0.1", "-p", self.port, "-U", "postgres"]
        initdb = "--no-sync --auth=trust --username=postgres --locale=C".split()
        rig.sh([self._bin / "initdb", *initdb, self.data], user=NOBODY)
        fixed = ("listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=")
        options = [f"--{setting}" for setting in (*fixed, "autovacuum=off", *settings)]
        server: list[Word] = [*AS_NOBODY, self._bin / "postgres", "-D", self.data, *options]
        logged = f"exec {shlex.join(words(server))} 2>postgres.log"
        self.process = spawn_in(rig, cgroup, words(logged))
        ready = [self._bin / "pg_isready", *self._login]
        wait_for(lambda: run(ready, check=False).returncode == 0, what="PostgreSQL to start")
        run(self.pgbench("--initialize", "--quiet"))

    def pgbench(self, *options: Word) -> list[str]:
        """A command line."""
        return words([self._bin / "pgbench", *self._login, *options, "postgres"])

    def query(self, sql: str) -> list[str]:
        """The cells of the one row that it gives."""
        return run([self._bin / "psql", *self._login, "-XAtqc", sql]).stdout.strip().split("|")


class Nginx:
    """Two workers that serve self.root, and log each request to self.log."""

    def __init__(self, rig: Rig, cgroup: Path) -> None:
        self.root, self.log, self.port = rig.dir / "www", rig.dir / "access.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.root.mkdir()
        temporary = "client_body proxy fastcgi uwsgi scgi".split()
        (rig.dir / "nginx.conf").write_text(
            f"""daemon off; worker_processes 2; pid nginx.pid; user nobody nogroup;
            events {{}}
            http {{
                {" ".join(f"{kind}_temp_path tmp;" for kind in temporary)}
                log_format sizes '$uri $status $bytes_sent $body_bytes_sent $request_length';
                access_log {self.log} sizes; log_not_found off; sendfile on;
                server {{ listen 127.0.0.1:{self.port}; root {self.root}; }}
            }}"""
        )
        command: list[Word] = [need("nginx"), "-p", rig.dir, "-c", "nginx.conf", "-e", "error.log"]
        self.process = spawn_in(rig, cgroup, command)
        wait_for(self._accepts, what="nginx to start")

    def _accepts(self) -> bool:
        with contextlib.suppress(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", self.port)).close()
            return True
        return False
