# SPDX-License-Identifier: MIT
"""Each command in the manual runs, and each link leads somewhere."""

import re

import pytest
from harness import ROOT, need, workload
from shell import Shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These pages' commands run in test_tutorial.py, in tests/package, and as CI itself.
RUN_ELSEWHERE = {"tutorial.md", "install.md", "testing.md", "performance.md"}

# What the manual leaves to its reader.
STAND_INS = {
    "sudo": 'exec "$@"',
    "sleep": ":",
    "make": "exec $LOCKER hammer 2 100000",
    "cargo": "exec $LOCKER hammer 2 5000000",
    "xz": "exec $LOCKER queue ${1#-T} 1000",
    "curl": "cat ~/profile",
    "tar": "exec /usr/bin/tar -cf ~/x.tar /usr/include/stdio.h",
}


def commands(page):
    text = page.read_text()
    found = re.findall(r"(?s)```sh\n(.*?)```", text)
    if page.name == "README.md":
        # The first block is the quickstart, which test_examples.py runs, and the tests.
        return found[1:] + re.findall(r"(?m)^\| [^|]+ \| `(.+)` \|$", text)
    return found


@pytest.fixture(scope="module")
def reader(module_iorfs):
    """A home folder with the stand-ins, and a mount on which every collector has run."""
    home = module_iorfs.dir
    (home / "bin").mkdir()
    scripts = {f"bin/{name}": text for name, text in STAND_INS.items()}
    for name, text in (scripts | {"server": "exec $LOCKER queue 4 2000"}).items():
        (home / name).write_text(f"#!/bin/sh\n{text}\n")
        (home / name).chmod(0o755)
    (home / "examples").symlink_to(ROOT / "examples")
    module_iorfs.sh(f"{workload('go_profiles')}; cp heap-a profile")

    shell = Shell(module_iorfs, "--collect", "io,cpu,offcpu,locks")
    for name in ("t1", "t2", "t4", "t8", "host-web1", "host-web2"):
        shell.do(f"{workload('locker')} queue {name[-1]} 1000 > /dev/null")
        shell.mount.ctl(f"rotate {name}")
    shell.do(f"{workload('locker')} queue 4 2000 > /dev/null")
    return shell.mount


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in RUN_ELSEWHERE and commands(page)],
    ids=lambda page: page.name,
)
def test_each_command_runs(module_iorfs, reader, page):
    for tool in ("perf", "go"):
        need(tool)
    home = module_iorfs.dir
    env = {"HOME": str(home), "LOCKER": str(workload("locker")), "ROUNDS": "1"}
    for script in commands(page):
        mounts_itself = re.search(r"iorfs --?.* (/mnt/ior|~/prof)|iorfs /mnt/ior", script)
        mount = module_iorfs.mountpoint() if mounts_itself else reader.path
        in_home = re.search(r"/mnt/ior|~/prof\b|sudo ", script)
        script = re.sub(r"/mnt/ior\b|~/prof\b", str(mount), script.replace("next=5s", "next=5ms"))
        print(script)
        # Into a pipe, perf record would stream its recording.
        script = f"PATH=~/bin:$PATH; exec > ~/said\n{script}"
        module_iorfs.sh(script, env=env, cwd=home if in_home else mount)
        assert module_iorfs.sh(f"cat {mount}/log 2> /dev/null || :") == ""
        if mounts_itself:
            module_iorfs.sh(f"! mountpoint -q {mount} || umount {mount}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
