# SPDX-License-Identifier: MIT
"""Everything that one test starts, so that all of it ends with the test."""

import contextlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import Any

from . import namespace
from .machine import BINARY, lacking, need_bpf, need_fuse, need_root
from .mount import Mount
from .process import Command, Process, Result, User, Word, run, wait_for, words

REFUSED = 99  # the status with which the guard refuses a whole-system scope
COLLECTORS = ("io", "cpu", "offcpu", "locks")
COLLECT_ALL = ("--collect", ",".join(COLLECTORS))
SANITIZERS = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def _remove_cgroup(path: Path) -> None:
    (path / "cgroup.kill").write_text("1")
    wait_for(lambda: "populated 0" in (path / "cgroup.events").read_text(), what="an empty cgroup")
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


class Rig:
    """
    Commands run in self.dir, an empty folder that any user may write to. The keywords in `how`
    are those of harness.run(): user, env, cwd, stdin, timeout and check.
    """

    def __init__(self) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="t", dir=namespace.enter()))
        self.dir = self._home / "work"
        self._reports = self._home / "reports"
        self._home.chmod(0o755)
        for folder in (self.dir, self._reports):
            folder.mkdir()
            folder.chmod(0o777)
        self._serial = itertools.count(1)
        self._cleanup = contextlib.ExitStack()
        self._processes: list[Process] = []
        self.mounts: list[Mount] = []

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _defaults(self, how: dict[str, Any]) -> dict[str, Any]:
        # The daemon has no stderr, so a sanitizer must report to a file.
        env = {name: f"{os.getenv(name, '')}:log_path={self._reports}/log" for name in SANITIZERS}
        if caller := how.pop("sudo", None):
            env |= {"SUDO_UID": f"{caller.uid}", "SUDO_GID": f"{caller.gid}"}
            env |= {"SUDO_USER": caller.name}
        return {"cwd": self.dir} | how | {"env": env | how.get("env", {})}

    def spawn(self, command: Command, **how: Any) -> Process:
        """Starts a command and does not wait. It takes user, env, cwd and pass_fds."""
        self._processes.append(Process(command, **self._defaults(how)))
        return self._processes[-1]

    def gated(self, command: Command, **how: Any) -> Process:
        """A process, named sh, that is stopped just before it executes the command."""
        process = self.spawn(["sh", "-c", 'kill -STOP $$; exec "$@"', "sh", *words(command)], **how)
        process.wait_stopped()
        return process

    def sh(self, command: Command, **how: Any) -> str:
        """Runs a script or a program, and returns its stdout."""
        return run(command, **self._defaults(how)).stdout

    def run(self, *arguments: Word, **how: Any) -> Result:
        """Runs iorfs with just these arguments, whatever its status. sudo=USER acts as sudo."""
        assert BINARY.exists(), f"{BINARY} is missing: build it, or set IORFS_BUILD"
        result = run(["iorfs", *arguments], **self._defaults({"check": False} | how))
        assert not (result.returncode == REFUSED and "refused" in result.stderr), result.stderr
        return result

    def mountpoint(self, user: User | None = None) -> Path:
        """A new empty folder, outside self.dir."""
        path = self._home / f"mnt{next(self._serial)}"
        path.mkdir()
        if user:
            os.chown(path, user.uid, user.gid)
        return path

    def adopt(self, path: Path, result: Result | None = None, user: User | None = None) -> Mount:
        """Takes charge of a mount that was made some other way."""
        self.mounts.append(Mount(path, result, user))
        return self.mounts[-1]

    def mount(self, *options: Word, command: Command | None = None, **how: Any) -> Mount:
        """Runs `iorfs OPTIONS MOUNTPOINT [-- COMMAND]`. The keyword `at` picks the mountpoint."""
        need_fuse()
        if not any(option.endswith("none") for option in words(options)):
            need_bpf()
        path = how.pop("at", None) or self.mountpoint(how.get("user"))
        tail = ["--", *words(command)] if command else []
        result = self.run(*options, path, *tail, **{"check": True} | how)
        return self.adopt(path, result, how.get("user"))

    def empty(self, *options: Word, **how: Any) -> Mount:
        """A mount with no collector."""
        return self.mount("--collect", "none", *options, **how)

    def command(self, command: Command, *options: Word, **how: Any) -> Mount:
        """The profile of a command that has run to its end. Its output is in Mount.result."""
        return self.mount(*options, command=command, **how)

    def attach(self, process: Process, *options: Word, **how: Any) -> Mount:
        """A mount that watches a process from spawn() or gated()."""
        return self.mount("--pid", process.pid, *options, **how)

    def cgroup(self) -> Path:
        """A new cgroup v2 directory, below the one that this process is in."""
        need_root()
        roots = [m.path for m in namespace.mounts_under(Path("/sys")) if m.type == "cgroup2"]
        if not roots:
            lacking("needs a mounted cgroup v2 hierarchy")
        ours = Path("/proc/self/cgroup").read_text().split("0::/")[1].splitlines()[0]
        path = Path(tempfile.mkdtemp(prefix="iorfs-test-", dir=roots[0] / ours))
        path.chmod(0o755)
        self._cleanup.callback(_remove_cgroup, path)
        return path

    def abort(self) -> None:
        for mount in self.mounts:
            mount.abort()

    def _adopt_strays(self) -> None:
        for entry in namespace.mounts_under(self._home):
            known = any(
                mount.path == entry.path and not mount.wait_exit(0) for mount in self.mounts
            )
            if "iorfs" in entry.type and not known:
                # One that does not answer ends when its mount is detached.
                with contextlib.suppress(OSError):
                    self.adopt(entry.path)

    def _check_reports(self) -> None:
        reports = "".join(path.read_text(errors="replace") for path in self._reports.iterdir())
        assert not reports, reports

    def close(self) -> None:
        with contextlib.ExitStack() as last_first:
            last_first.callback(namespace.remove, self._home)
            last_first.callback(self._check_reports)
            last_first.push(self._cleanup)
            for process in self._processes:
                process.kill()
            self._adopt_strays()
            for mount in self.mounts:
                last_first.callback(mount.close)
