# SPDX-License-Identifier: MIT
"""Rendering, through a mount, beside the tools that do the same to a file."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from bench.common import Row, best_of, ratio_at_most, wall_seconds
from harness import Mount, Rig, need

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
VIEW = "by-stack/samples"

_serial = itertools.count()


def write_paths(file: Path, count: int) -> None:
    """Shuffled lines of a by-path view: files five deep, a hundred to a directory."""
    rng = random.Random(count)
    lines = [
        f"/srv;/volume{n // 100_000};/project-{n // 5000:x};/dir{n // 100};"
        f"/{rng.getrandbits(40):x}.dat;syscall`read {int(1000 * rng.paretovariate(1.2))}\n"
        for n in range(count)
    ]
    rng.shuffle(lines)
    file.write_text("".join(lines))


def timed(rig: Rig, *command: str | Path) -> float:
    words = ["sh", "-c", 'exec "$@" > /dev/null', "sh", *map(str, command)]
    return wall_seconds(lambda: rig.sh(words, env={"LC_ALL": "C"}, timeout=600))


def first_read(rig: Rig, mount: Mount, file: Path, name: str) -> float:
    """Of a snapshot that is imported anew, so that no rendering of it is at hand."""
    snapshot = f"s{next(_serial)}"
    rig.sh(["cp", str(file), str(mount / "import" / snapshot)])
    seconds = timed(rig, "cat", mount / "snapshots" / snapshot / name)
    (mount / "snapshots" / snapshot).rmdir()
    return seconds


def bench_collapsed(rig: Rig) -> Iterator[Row]:
    mount, shuffled, plain = rig.empty(), rig.dir / "shuffled", rig.dir / "plain"
    write_paths(shuffled, 1_000_000)
    best = best_of(
        {
            "iorfs": lambda: first_read(rig, mount, shuffled, VIEW + ".collapsed"),
            "sort": lambda: timed(rig, "sort", shuffled),
        }
    )
    ours = best.pop("iorfs")
    target = ratio_at_most(ours, best["sort"], 1, "sort")
    yield Row("First read of 1,000,000 collapsed lines", ours, "s", best, target)

    view = mount / "snapshots/kept" / (VIEW + ".collapsed")
    rig.sh(f"cp shuffled {mount}/import/kept; LC_ALL=C sort shuffled > plain; cmp plain {view}")
    best = best_of(
        {"iorfs": lambda: timed(rig, "cat", view), "cat": lambda: timed(rig, "cat", plain)}
    )
    ours = best.pop("iorfs")
    yield Row("Repeat read of them", ours, "s", best, ratio_at_most(ours, best["cat"], 5, "cat"))


def bench_svg(rig: Rig) -> Iterator[Row]:
    mount, lines = rig.empty(), rig.dir / "lines"
    write_paths(lines, 200_000)
    best = best_of(
        {
            "iorfs": lambda: first_read(rig, mount, lines, VIEW + ".svg"),
            "flamegraph.pl": lambda: timed(rig, "perl", need(FLAMEGRAPH), lines),
        }
    )
    ours = best.pop("iorfs")
    target = ratio_at_most(ours, best["flamegraph.pl"], 1 / 20, "flamegraph.pl")
    yield Row("Flame graph of 200,000 lines", ours, "s", best, target)


def bench_other_formats(rig: Rig) -> Iterator[Row]:
    mount, lines = rig.empty(), rig.dir / "lines"
    write_paths(lines, 1_000_000)
    for name in ("by-stack/table.tsv", VIEW + ".txt", "summary.txt", "index.html"):
        best = best_of({name: lambda: first_read(rig, mount, lines, name)}, rounds=2)
        yield Row(f"{Path(name).name} of 1,000,000 lines", best[name], "s")
