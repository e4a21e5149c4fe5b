# SPDX-License-Identifier: MIT
"""go tool pprof, as an oracle."""

import re

from harness import need, run


def pprof(*arguments):
    """Its stdout. It must have nothing to complain of."""
    result = run([need("go"), "tool", "pprof", "-symbolize=none", *arguments])
    assert re.fullmatch(r"((Generating report|tagfocus:Interpreted).*\n)*", result.stderr), result
    return result.stdout


def top(file, sample_type, *options):
    """The flat and the cumulative value of each function, in raw units."""
    raw = pprof("-raw", file).split("Samples:\n")[1].split("\n")[0]
    unit = re.search(rf"(?:^| ){re.escape(sample_type)}/(\w+)", raw)[1]
    report = pprof(
        "-top", "-nodefraction=0", f"-unit={unit}", f"-sample_index={sample_type}", *options, file
    )
    row = r"(?m)^ *(-?\d+)\S* +\S+% +\S+% +(-?\d+)\S* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$"
    return {name: (int(flat), int(whole)) for flat, whole, name in re.findall(row, report)}


def flat(file, sample_type, *options):
    return {name: own for name, (own, _) in top(file, sample_type, *options).items() if own}
