# SPDX-License-Identifier: MIT
"""What each back end of locks adds to a mutex, free and contended, and what it costs the daemon."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator
from functools import partial

from bench.common import (
    Row,
    at_most,
    best_of,
    children_cpu_seconds,
    cpu_seconds,
    mount_tracefs,
    ratio_at_most,
)
from harness import Rig, need, wait_for, workload
from harness.process import Process

TURNS = 50_000
FREE_TURNS = 20_000_000
FUTEX_EVENTS = "syscalls:sys_enter_futex,syscalls:sys_exit_futex"

# It gives a function for the CPU time that the tracer has used, once it has all the data.
Clock = Callable[[], float]
Tracer = Callable[[Rig, Process], contextlib.AbstractContextManager[Clock]]


def untraced(_rig: Rig, _process: Process) -> contextlib.AbstractContextManager[Clock]:
    return contextlib.nullcontext(lambda: 0.0)


@contextlib.contextmanager
def locks(backend: str, waits: int, rig: Rig, process: Process) -> Iterator[Clock]:
    mount = rig.attach(process, "--collect", "none")
    mount.ctl(f"start locks backend={backend}")

    def clock() -> float:
        mount.status()
        return cpu_seconds(mount.pid)

    yield clock
    counted = mount.total("locks/kind=mutex/by=kind/count.collapsed")
    assert (counted >= waits if waits else counted == 0) and not mount.losses()
    mount.unmount()


@contextlib.contextmanager
def perf_record(graph: str, rig: Rig, process: Process) -> Iterator[Clock]:
    data = rig.dir / "perf.data"
    data.unlink(missing_ok=True)
    record = [str(need("perf")), "record", "--no-bpf-event", "-NB", "-m", "8M", "-o", str(data)]
    peer = rig.spawn([*record, "-e", FUTEX_EVENTS, "--call-graph", graph, "-p", process.pid])
    # It writes the tasks that it found just before it starts to poll.
    wait_for(lambda: data.exists() and data.stat().st_size > 1024, what="perf to attach")
    wait_for(lambda: "poll" in wchan(peer.pid), what="perf to poll")
    yield lambda: cpu_seconds(peer.pid)
    peer.popen.send_signal(signal.SIGINT)
    peer.finish(check=False)
    assert data.stat().st_size > 100 * TURNS
    data.unlink()


def wchan(pid: int) -> str:
    with open(f"/proc/{pid}/wchan", encoding="ascii") as file:
        return file.read()


def compare(
    rig: Rig, tracers: dict[str, Tracer], arguments: list[str | int]
) -> tuple[dict[str, float], dict[str, float]]:
    """
    The least CPU time of the program, and of its tracer. It runs on one CPU, where nothing hides a
    cost and every turn of a relay is a sleep.
    """
    own = dict.fromkeys(tracers, float("inf"))

    def measure(name: str) -> float:
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        process = rig.gated([*pinned, workload("locker"), *arguments])
        with tracers[name](rig, process) as clock:
            tracer_before, before = clock(), children_cpu_seconds()
            process.finish()
            seconds = children_cpu_seconds() - before
            own[name] = min(own[name], clock() - tracer_before)
        return seconds

    return best_of({name: partial(measure, name) for name in tracers}), own


def bench_contended(rig: Rig) -> Iterator[Row]:
    mount_tracefs()
    tracers: dict[str, Tracer] = {
        "none": untraced,
        "bpf": partial(locks, "bpf", TURNS),
        "perf": partial(locks, "perf", TURNS),
        "perf record -g": partial(perf_record, "fp"),
    }
    best, own = compare(rig, tracers, ["relay", TURNS])
    bare = best.pop("none") / (2 * TURNS)
    added = {name: seconds / (2 * TURNS) - bare for name, seconds in best.items()}
    peer = "perf record -g"
    for backend in ("bpf", "perf"):
        yield Row(
            f"Added to a handover of a mutex, backend={backend}",
            added[backend],
            "s",
            {peer: added[peer]},
            ratio_at_most(added[backend], added[peer], 1, peer) if backend == "bpf" else None,
            f"untraced: {bare * 1e9:.0f} ns",
        )
        yield Row(
            f"Tracer's CPU time for {2 * TURNS:,} of them, backend={backend}",
            own[backend],
            "s",
            {peer: own[peer]},
            note="perf has only written a file by then",
        )


def bench_uncontended(rig: Rig) -> Iterator[Row]:
    tracers: dict[str, Tracer] = {name: partial(locks, name, 0) for name in ("bpf", "perf")}
    best, _ = compare(rig, {"none": untraced, **tracers}, ["hammer", 1, FREE_TURNS])
    for backend in tracers:
        ratio = best[backend] / best["none"]
        yield Row(
            f"Time with an uncontended mutex, backend={backend}",
            ratio,
            "x",
            target=at_most(ratio, 1.03, "x"),
            note="no probe runs: what differs from 1 is noise",
        )
