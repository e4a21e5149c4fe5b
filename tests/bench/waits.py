# SPDX-License-Identifier: MIT
"""What offcpu adds to a context switch, and what it costs the daemon."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.common import (
    Row,
    best_of,
    children_cpu_seconds,
    cpu_seconds,
    mount_tracefs,
    ratio_at_most,
    wall_seconds,
)
from harness import Rig, need, wait_for, workload
from harness.process import Process

LOOPS = 50_000
RUNS = 2
THREADS = 1000

Tracer = Callable[[Rig, Process], contextlib.AbstractContextManager[object]]


def untraced(_rig: Rig, _process: Process) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


@contextlib.contextmanager
def offcpu(rig: Rig, process: Process) -> Iterator[None]:
    mount = rig.attach(process, "--collect", "offcpu")
    yield
    assert mount.total("offcpu/by=state/count.collapsed") >= LOOPS and not mount.losses()
    mount.unmount()


def has_bpf_link(pid: int) -> bool:
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "link" in os.readlink(descriptor):
                return True
    return False


@contextlib.contextmanager
def offcputime(rig: Rig, process: Process) -> Iterator[None]:
    peer = rig.spawn([need("offcputime"), "-p", process.pid])
    wait_for(lambda: has_bpf_link(peer.pid), what="offcputime to attach")
    yield
    peer.popen.send_signal(signal.SIGINT)
    assert "pipe_read" in peer.finish().stdout


def round_trip_ns(rig: Rig, tracer: Tracer) -> float:
    """
    The CPU time of the best of several short runs on one CPU, where nothing hides the two switches.
    With -T both ends are threads of one process, which offcputime can keep to.
    """
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    pipe = [need("perf"), "bench", "sched", "pipe", "-T", "-l", str(LOOPS)]
    best = float("inf")
    for _ in range(RUNS):
        process = rig.gated([*pinned, *pipe])
        with tracer(rig, process):
            before = children_cpu_seconds()
            process.finish()
            best = min(best, (children_cpu_seconds() - before) * 1e9 / LOOPS)
    return best


def bench_switch(rig: Rig) -> Iterator[Row]:
    mount_tracefs()
    tracers: dict[str, Tracer] = {"none": untraced, "iorfs": offcpu, "offcputime": offcputime}
    best = best_of({name: partial(round_trip_ns, rig, how) for name, how in tracers.items()})
    ours, peer = best["iorfs"] - best["none"], best["offcputime"] - best["none"]
    yield Row(
        "Added to a round trip of `perf bench sched pipe`",
        ours,
        "ns",
        {"offcputime": peer},
        ratio_at_most(ours, peer, 1, "offcputime"),
        f"untraced, with perf's start: {best['none']:.0f} ns",
    )


def bench_stack(rig: Rig) -> Iterator[Row]:
    process = rig.gated([workload("waiter"), "crowd", 1000, 2000, 8])
    mount = rig.attach(process, "--collect", "offcpu")
    before = cpu_seconds(mount.pid)
    process.finish()
    stacks = mount.total("offcpu/stack=take_naps/by=process/count.collapsed")
    yield Row("Daemon's CPU time for a stack", (cpu_seconds(mount.pid) - before) / stacks, "s")


def bench_read(rig: Rig) -> Iterator[Row]:
    process = rig.spawn([workload("waiter"), "crowd", 1, 600 * 10**6, THREADS])
    wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > THREADS)
    mount = rig.attach(process, "--collect", "offcpu")
    read = partial(mount.read, "offcpu/by-stack/duration.collapsed")
    best = best_of({"iorfs": lambda: wall_seconds(read)})
    yield Row(f"A read, with the stacks of {THREADS:,} waiting threads", best["iorfs"], "s")
