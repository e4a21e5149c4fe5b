# SPDX-License-Identifier: MIT
"""The ways of getting a file into import/. What is in the file is for test_import*.py."""

import os
import signal

import pytest
from harness import NOBODY, need, wait_for
from shell import last_log, refusal

STACKS = {"a;b": 1, "a;c": 2}


def stacks(mount, name):
    return mount.collapsed(f"snapshots/{name}/by-stack/samples.collapsed")


@pytest.fixture(autouse=True)
def files(iorfs):
    iorfs.sh("echo 'a;b 1' > 1; echo 'a;c 2' > 2; cat 1 2 > x; printf '\\0\\1\\2\\3\\377' > bad")


@pytest.mark.parametrize(
    "script",
    [
        "cp x $I/x",
        "cp -a x $I",
        "mv x $I/",
        "install x $I/",
        "cat x > $I/x",
        "cat x >> $I/x",
        "{ cat 1; cat 2; } > $I/x",
        "gzip < x | tee $I/x > /dev/null",
        "dd if=x of=$I/x bs=3 conv=fsync",
        "rsync x $I/",
        "mkdir d; cp x d; rsync -a d/ $I/",
        "rsync --inplace x $I/x",
    ],
)
def test_the_snapshot_is_there_when_the_copy_returns(iorfs, mount, script):
    if "rsync" in script:
        need("rsync")
    iorfs.sh(script, env={"I": str(mount / "import")})
    assert os.listdir(mount / "snapshots") == ["x"]
    assert stacks(mount, "x") == STACKS
    assert (os.listdir(mount / "import"), mount.read("log")) == ([], "")


@pytest.mark.parametrize("tool", ["cp", "mv", "rsync"])
def test_a_name_that_exists_is_kept(iorfs, mount, tool):
    need(tool)
    iorfs.sh(f"cp x {mount}/import/x")
    result = iorfs.spawn(f"{tool} 1 {mount}/import/x").finish(check=False)
    assert result.returncode != 0 and "File exists" in result.stderr
    assert stacks(mount, "x") == STACKS
    wait_for(lambda: mount.status()["imports"] == 0)


@pytest.mark.parametrize("script", ["cp bad", "rsync bad", "cp /dev/null"])
def test_a_bad_file_fails_the_copy_and_frees_the_name(iorfs, mount, script):
    need(script.split()[0])
    assert iorfs.spawn(f"{script} {mount}/import/x").finish(check=False).returncode != 0
    assert last_log(mount).startswith("import/")
    assert os.listdir(mount / "snapshots") == []
    iorfs.sh(f"cp x {mount}/import/x")
    assert stacks(mount, "x") == STACKS


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_copy_leaves_nothing(iorfs, mount, number):
    copy = iorfs.spawn(["cp", "/dev/stdin", mount / "import/x"])
    copy.popen.stdin.write(b"whole;line 1\n")
    copy.popen.stdin.flush()
    wait_for(lambda: (mount / "import/x").exists() and (mount / "import/x").stat().st_size == 13)
    os.kill(copy.pid, number)
    assert copy.popen.wait() == -number
    assert os.listdir(mount / "snapshots") == []
    assert "killed" in last_log(mount)
    wait_for(lambda: mount.status()["imports"] == 0)


def test_a_child_that_execs_with_the_file_open_does_not_hang(mount):
    with mount.deadline(20), open(mount / "import/x", "wb", 0) as file:
        file.write(b"a;b 1\n")
        os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
        file.write(b"a;c 2\n")
    assert stacks(mount, "x") == STACKS


def test_two_copies_cannot_share_a_name(mount):
    with open(mount / "import/x", "w") as first:
        assert refusal(open, mount / "import/x", "w") == "EEXIST"
        assert refusal(os.mkdir, mount / "snapshots/x") == "EEXIST"
        first.write("a 1\n")
    assert stacks(mount, "x") == {"a": 1}


def test_an_import_past_the_budget_fails(iorfs):
    mount = iorfs.empty("--max-snapshots", "1M")
    text = "".join(f"f{n} 1\n" for n in range(200_000))
    assert refusal(mount.write, "import/x", text) == "ENOSPC"
    assert "--max-snapshots" in last_log(mount)
    assert mount.status()["snapshots"] == 0


def test_an_upload_leaves_room_on_its_disk(iorfs):
    iorfs.sh("mkdir small; mount -t tmpfs -o size=32m none small")
    mount = iorfs.empty(env={"TMPDIR": str(iorfs.dir / "small")})
    assert refusal(mount.write, "import/x", "a 1\n") == "ENOSPC"
    assert "nearly full" in last_log(mount) and "TMPDIR" in last_log(mount)


def test_an_ordinary_user_mounts_imports_and_saves(iorfs):
    need("fusermount3")
    mount = iorfs.empty("--save", "saved", user=NOBODY)
    script = f"cp {iorfs.dir}/x import; cat snapshots/x/by-stack/samples.collapsed"
    assert mount.sh(script, user=NOBODY) == "a;b 1\na;c 2\n"
    refused = mount.run("echo scope comm x > ctl; echo start io > ctl", user=NOBODY, check=False)
    assert "Operation not permitted" in refused.stderr
    assert "root" in mount.sh("tail -n 1 log", user=NOBODY)
    mount.signal(signal.SIGTERM)
    assert mount.wait_exit() and not mount.is_mounted()
    assert (iorfs.dir / "saved").stat().st_uid == NOBODY.uid
