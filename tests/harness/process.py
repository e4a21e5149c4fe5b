# SPDX-License-Identifier: MIT
"""Child processes that cannot outlast their timeout."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from .machine import PATIENCE

TIMEOUT_S = 60.0

Word = str | bytes | int | Path
# A string is a bash script, with -e and -o pipefail; a sequence is a program and its arguments.
Command = str | Sequence[Word]
Result = subprocess.CompletedProcess[str]
T = TypeVar("T")


class User(NamedTuple):
    uid: int
    gid: int
    name: str
    groups: tuple[int, ...] = ()


# Two accounts that every Debian has, with no group in common.
NOBODY = User(65534, 65534, "nobody")
STRANGER = User(1, 1, "daemon")


def words(command: Command) -> list[str]:
    if isinstance(command, str):
        return ["bash", "-e", "-o", "pipefail", "-c", command]
    return [str(word) if isinstance(word, int) else os.fsdecode(word) for word in command]


def wait_for(condition: Callable[[], T], timeout: float = 20, what: str = "") -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.005)
    return value


def resident_bytes(pid: int, key: str = "VmRSS") -> int:
    """A line of /proc/PID/status: VmRSS, VmHWM for its peak, or RssAnon."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key + ":"))


class Process:
    """A child in a session of its own, with pipes for its stdin, stdout and stderr."""

    def __init__(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        user: User | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.args = words(command)
        self.popen = subprocess.Popen(
            self.args,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            pass_fds=pass_fds,
            user=user.uid if user else None,
            group=user.gid if user else None,
            extra_groups=user.groups if user else None,
            start_new_session=True,
        )
        self.pid = self.popen.pid

    def wait_stopped(self) -> None:
        """Waits until the process has stopped itself, with raise(SIGSTOP)."""
        flags = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG
        event = wait_for(lambda: os.waitid(os.P_PID, self.pid, flags), TIMEOUT_S, "a stop")
        assert event and event.si_code == os.CLD_STOPPED, f"it ended: {self.finish(check=False)}"

    def resume(self) -> None:
        self.popen.send_signal(signal.SIGCONT)

    def step(self) -> None:
        """Lets a stopped process run until it stops itself again."""
        self.resume()
        self.wait_stopped()

    def readline(self) -> str:
        assert self.popen.stdout
        return self.popen.stdout.readline().decode(errors="surrogateescape")

    def finish(self, *, stdin: str = "", timeout: float = TIMEOUT_S, check: bool = True) -> Result:
        """Resumes the process if it is stopped, and waits for its end and its output."""
        self.resume()
        try:
            out, err = self.popen.communicate(os.fsencode(stdin), timeout * PATIENCE)
        except subprocess.TimeoutExpired as late:
            self.kill()
            said = os.fsdecode(late.stderr or b"")
            raise AssertionError(f"{shlex.join(self.args)} took over {timeout} s\n{said}") from None
        status = self.popen.returncode
        result = subprocess.CompletedProcess(self.args, status, os.fsdecode(out), os.fsdecode(err))
        assert (
            not check or status == 0
        ), f"{shlex.join(self.args)} gave status {status}\n{result.stdout[-2000:]}{result.stderr}"
        return result

    def kill(self) -> None:
        """Ends its process group, unless it was reaped: the number may then be someone else's."""
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            # A reader of a hung mount dies only once that mount is aborted.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(5)
        for pipe in (self.popen.stdin, self.popen.stdout, self.popen.stderr):
            if pipe:
                pipe.close()


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    user: User | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float = TIMEOUT_S,
    check: bool = True,
) -> Result:
    """Runs a command to its end. With check, a status other than 0 fails the test."""
    process = Process(command, cwd=cwd, user=user, env=env)
    try:
        return process.finish(stdin=stdin, timeout=timeout, check=check)
    finally:
        process.kill()
