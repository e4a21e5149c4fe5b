# SPDX-License-Identifier: MIT
"""The text formats and the still picture, read by the tools that people have."""

import re
import shlex
import xml.etree.ElementTree as ElementTree

import pytest
from harness import escape, need, parse_collapsed

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SVG = "{http://www.w3.org/2000/svg}"
NAMES = [
    b"report 2024", b"v 1.5", b"semi;colon", b"new\nline", b"tab\tbed", b"\x1b[2Jclear",
    b"<script>", b"]]>", b"=1+1", b"50%25", b"\xff\xfe", "日本語".encode(), b"trailing ",
]  # fmt: skip


@pytest.fixture(scope="module")
def written(module_iorfs):
    """A mount that saw 100 bytes written to a file of each name."""
    script = 'for name; do printf %100s > "$name"; done'
    names = [name.decode(errors="surrogateescape") for name in NAMES]
    return module_iorfs.command(["sh", "-c", script, "sh", *names])


def titles(svg):
    return [title.text for title in ElementTree.fromstring(svg).iter(SVG + "title")]


def flamegraph(mount, name):
    result = mount.run(f"perl {need(FLAMEGRAPH)} {shlex.quote(name)}")
    assert result.stderr == ""  # where it counts the lines that it ignored
    return result.stdout


@pytest.mark.parametrize("view", ["by-path", "by-syscall", "by-process", "by=name"])
def test_flamegraph_pl_ignores_no_line(written, view):
    svg = flamegraph(written, f"{view}/bytes-written.collapsed")
    assert f"all ({100 * len(NAMES):,} samples, 100%)" in svg


def test_flamegraph_pl_reads_a_diff(mount):
    mount.write("import/a", "main;grew 10\nmain;went 10\n")
    mount.write("import/b", "main;grew 30\nmain;report%202024 10\n")
    found = titles(flamegraph(mount, "snapshots/b/diff=a/by-stack/samples.collapsed"))
    assert "grew (30 samples, 75.00%; +50.00%)" in found
    assert "report%202024 (10 samples, 25.00%; +25.00%)" in found


def test_every_name_is_one_frame_and_one_cell(written):
    stacks = parse_collapsed(written.read("by=name/bytes-written.collapsed"))
    assert stacks == {escape(name): 100 for name in NAMES}
    rows = written.table("syscall=write/by=name/table.tsv")
    assert {row["name"] for row in rows} == {escape(name).replace("=", "%3D") for name in NAMES}


def test_the_picture_is_well_formed_and_names_every_file(written):
    found = titles(written.read_bytes("by=name/bytes-written.svg"))
    assert found[:2] == ["by=name/bytes-written.svg", "all (1.27KiB, 100%)"]
    assert len(found) == 2 + len(NAMES)
    assert {"<script> (100B, 7.7%)", "]]> (100B, 7.7%)", "new%0Aline (100B, 7.7%)"} < set(found)


@pytest.mark.parametrize("name", ["summary.txt", "by-path/bytes-written.txt"])
def test_no_name_reaches_the_terminal_as_a_command(written, name):
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", written.read("name~clear/" + name))
    assert "%1B[2Jclear" in written.read("name~clear/" + name)


def test_a_summary_names_files_that_can_be_read(iorfs):
    mount = iorfs.command(["sh", "-c", "echo a | cat > out"])
    mount.write("import/text", "main;run 3\n")
    for directory in ("", "process=cat/", "snapshots/text/"):
        heading, *lines = mount.read(directory + "summary.txt").split("Read next, ")[1].splitlines()
        assert heading == f"in {mount / directory}:"
        assert len(lines) >= 3
        for line in lines:
            assert mount.read(directory + line.split()[-1])


def test_a_summary_ranks_files_before_a_longer_wait_on_a_pipe(iorfs):
    mount = iorfs.command(["sh", "-c", "(sleep 0.3; echo a) | cat > out"])
    summary = mount.read("process=cat/name=out,[pipe]/summary.txt")
    assert summary.index(f"{iorfs.dir}/out") < summary.index("[pipe]")


def test_a_summary_says_which_lines_an_import_skipped(mount):
    mount.write("import/text", "main 3\nno count\nmain;run 4\n")
    assert "the first is line 2." in mount.read("snapshots/text/summary.txt")
