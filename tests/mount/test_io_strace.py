# SPDX-License-Identifier: MIT
"""iorfs and strace watch the same run of a real program, and must agree."""

import collections
import re
from pathlib import Path

import pytest
from harness import ROOT, need, wait_for
from script import Seen

INSERTS = "CREATE TABLE t(a);" + "INSERT INTO t VALUES (randomblob(3000));" * 20
PROGRAMS = {
    "sqlite3": ["sqlite3", "x.db", INSERTS + "SELECT count(*) FROM t;"],
    "tar": ["tar", "-czf", "x.tgz", "/usr/include/linux/netfilter", "/usr/include/asm-generic"],
    "gcc": ["gcc", "-pthread", "-D_GNU_SOURCE", ROOT / "tests/workloads/thread_exec.c"],
}
# These name no path and use no descriptor.
NOT_FILE_CALLS = set(
    "arch_prctl brk clone clone3 futex getegid geteuid getgid getpid getppid getrandom getrusage"
    " gettid getuid madvise mprotect mremap munmap prlimit64 rseq rt_sigaction rt_sigprocmask"
    " rt_sigreturn set_robust_list set_tid_address sigaltstack sysinfo times umask uname vfork"
    " wait4 poll".split()
)
# These only make a descriptor or a path, so either answer is right.
UNDECIDED = {"pipe", "pipe2", "socket", "getcwd"}
MAP_ANONYMOUS = 0x20


class Trace:
    """The sums of strace's log. Its own -c would count a restarted call as an error."""

    def __init__(self, folder):
        self.counts, self.errors, self.moved = (collections.Counter() for _ in range(3))
        self.file_mmaps = 0
        text = "".join(path.read_text() for path in folder.glob("trace.*"))
        for call, arguments, result in re.findall(r"(?m)^(\w+)\((.*)\) += (.*)$", text):
            if call in ("exit", "exit_group"):
                continue
            self.counts[call] += 1
            if result.startswith("-1 E"):
                self.errors[call] += 1
            elif call in ("read", "write", "pread64", "pwrite64") and result[0] != "?":
                self.moved[call] += int(result, 0)
            if call == "mmap" and not int(arguments.split(", ")[3], 0) & MAP_ANONYMOUS:
                self.file_mmaps += 1


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_syscall_has_the_count_and_errors_that_strace_saw(iorfs, program):
    need(program)
    process = iorfs.gated(PROGRAMS[program])
    strace = [need("strace"), "-qq", "-ff", "-o", "trace", "-e", "raw=all", "-p", process.pid]
    tracer = iorfs.spawn(strace)
    status = Path(f"/proc/{process.pid}/status")
    wait_for(lambda: "tracing stop" in status.read_text(), what="strace to attach")
    every = Seen(iorfs.attach(process, "--syscalls", "all"), iorfs.dir)
    files = Seen(iorfs.attach(process), iorfs.dir)
    process.finish()
    tracer.finish()

    trace = Trace(iorfs.dir)
    assert sum(trace.counts.values()) > 500 and trace.errors
    assert every.calls() == trace.counts
    assert every.calls("errors") == trace.errors

    def file_calls(sums):
        return {c: n for c, n in sums.items() if c not in NOT_FILE_CALLS | UNDECIDED}

    assert not NOT_FILE_CALLS & set(files.calls())
    assert file_calls(files.calls()) == file_calls(trace.counts) | {"mmap": trace.file_mmaps}
    assert file_calls(files.calls("errors")) == file_calls(trace.errors)
    assert {call: files.calls("bytes")[call] for call in +trace.moved} == +trace.moved
    assert every.mount.losses() == files.mount.losses() == {}
