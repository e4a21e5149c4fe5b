# SPDX-License-Identifier: MIT
"""The programs tests/workloads/hot*, and what a profile of each must show."""

import re
from typing import NamedTuple

from harness import ROOT, need, workload

NO_FRAME_POINTERS = "-O2 -fomit-frame-pointer"
IN_JS = r"[^;]*hot_node\.js[^;]*_\[j\]"


class Program(NamedTuple):
    command: object  # gives the words that come before the milliseconds
    hot: str  # matches the stacks that hold three quarters of its time
    beside: str  # and those that hold the rest


PROGRAMS = {
    "c": Program(
        lambda: [workload("hot", NO_FRAME_POINTERS)],
        r"(^|;)_start;.*;main;sort_pair;.*sort.*;compare;weigh_\[i\];spin_us_\[i\]",
        r"(^|;)_start;.*;main;beside;spin_us_\[i\]",
    ),
    "c++": Program(
        lambda: [workload("hot_cxx", NO_FRAME_POINTERS)],
        r";main;.*sort.*;shop::Scale<int>::compare[^;]*;shop::Scale<int>::weigh[^;]*_\[i\]",
        r";main;shop::beside",
    ),
    "rust": Program(
        lambda: [workload("hot_rust")],
        r";main;.*;hot_rust::main;.*sort.*;hot_rust::compare;hot_rust::weigh_\[i\]",
        r";main;.*;hot_rust::main;hot_rust::beside",
    ),
    "go": Program(
        lambda: [workload("hot_go")],
        r"runtime\.main;main\.main;sort\.Slice;.*main\.compare;main\.weigh_\[i\]",
        r"runtime\.main;main\.main;main\.beside",
    ),
    "node": Program(
        lambda: [need("node"), "--perf-basic-prof", "--interpreted-frames-native-stack"]
        + [ROOT / "tests/workloads/hot_node.js"],
        rf"node::Start.*main {IN_JS};.*compare {IN_JS};.*spin {IN_JS}",
        rf"node::Start.*main {IN_JS};.*beside {IN_JS};.*spin {IN_JS}",
    ),
}


def matching(stacks, pattern):
    """The sum over the stacks that hold a match."""
    return sum(value for stack, value in stacks.items() if re.search(pattern, stack))


def check_shares(stacks, program, at_least):
    hot, beside = matching(stacks, program.hot), matching(stacks, program.beside)
    assert hot + beside >= at_least, stacks
    assert 0.68 < hot / (hot + beside) < 0.82, stacks
