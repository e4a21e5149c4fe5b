# SPDX-License-Identifier: MIT
"""The command line: starting, ending, COMMAND, and bad input."""

import os
import re
import signal
import socket

import pytest
from harness import BINARY, NOBODY, frames, namespace, need, need_bpf, wait_for
from shell import Shell, one_line, written

NONE = ("--collect", "none")


def test_version_and_help(iorfs):
    assert re.fullmatch(r"iorfs \d+\.\d+\.\d+\n", iorfs.run("--version").stdout)
    result = iorfs.run("--help")
    assert result.returncode == 0
    for flag in "pid cgroup comm collect syscalls max-memory max-snapshots save owner".split():
        assert f"  --{flag} " in result.stdout


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["--colect", "io"], "there is no option --colect: iorfs --help"),
        (["--max", "1M"], "there is no option --max:"),
        (["-x"], "there is no option -x"),
        (["-o", "colour=red"], "there is no option --colour"),
        (["--collect", "io,disk"], "there is no collector 'disk': choose from io"),
        (["--max-memory", "lots"], "--max-memory: "),
        (["--max-memory", "1K"], "at least 1M"),
        (["--syscalls", "read,raed"], "raed"),
        (["--pid", "4194304"], "4194304"),
        (["--pid", "abc"], "abc"),
        (["--cgroup", "/nowhere"], "/nowhere"),
        (["--comm", "a", "--cgroup", "/"], "--comm has chosen the scope already"),
        (["--owner", "nobody-at-all"], "there is no user 'nobody-at-all'"),
        (["--group", "no-such-group"], "there is no group 'no-such-group'"),
        (["--save", "/nowhere/x"], "cannot save to /nowhere/x: No such file"),
        (["--save", "/dev/null"], "it is a special file"),
        (["--foreground=yes"], "takes no value"),
        (["other"], "put -- before a command"),
        (["--bad\nname\x1b"], "--bad%0Aname%1B"),
    ],
)
def test_bad_arguments_get_one_line_and_change_nothing(iorfs, arguments, said):
    assert said in one_line(iorfs.run(*NONE, *arguments, "new/mnt"))
    assert list(iorfs.dir.iterdir()) == []


def test_something_to_do_is_needed(iorfs):
    assert "give a mountpoint" in one_line(iorfs.run())
    assert "no command follows" in one_line(iorfs.run(*NONE, "mnt", "--"))
    assert "--pid needs a value" in one_line(iorfs.run("mnt", "--pid"))
    assert "each choose the scope" in one_line(iorfs.run("--comm", "x", "--", "true"))


def test_tracing_without_root_says_so(iorfs):
    assert "needs root: use sudo" in one_line(iorfs.run("mnt", "--", "true", user=NOBODY))
    assert list(iorfs.dir.iterdir()) == []


def test_a_missing_fuse_device_says_so(iorfs):
    script = "mount -t tmpfs none /dev; exec iorfs --collect none mnt"
    result = iorfs.spawn(["unshare", "-m", "sh", "-c", script]).finish(check=False)
    assert "there is no /dev/fuse: run modprobe fuse" in one_line(result)
    assert list(iorfs.dir.iterdir()) == []


def test_a_collector_that_fails_leaves_no_mount_directory_or_command(iorfs):
    need_bpf()
    script = "mount -t tmpfs none /sys/kernel/btf; iorfs a/b -- touch ran; grep $PWD /proc/mounts"
    result = iorfs.spawn(["unshare", "-m", "sh", "-c", script]).finish(check=False)
    assert "BTF" in one_line(result, status=1)
    assert list(iorfs.dir.iterdir()) == []


def test_a_kernel_that_refuses_the_programs_gets_one_line_and_no_verifier_log(iorfs):
    need_bpf()
    too_old = [need("strace"), "-fo", "/dev/null", "-e", "trace=bpf", "-e", "inject=bpf:error=EINVAL"]
    # LeakSanitizer cannot work under a tracer.
    env = {"LSAN_OPTIONS": "detect_leaks=0"}
    process = iorfs.spawn([*too_old, "iorfs", "m", "--", "touch", "ran"], env=env)
    assert "use Linux 6.1 or later" in one_line(process.finish(check=False))
    assert list(iorfs.dir.iterdir()) == []


def test_a_missing_mountpoint_is_made(iorfs):
    iorfs.sh("iorfs --collect none a/b/../c/")
    assert iorfs.adopt(iorfs.dir / "a/c").status()["collectors"] == "none"


def test_a_mountpoint_in_use_is_refused(iorfs, mount):
    assert "in use by another iorfs" in one_line(iorfs.run(*NONE, mount.path))
    assert mount.status()["pid"] == mount.pid
    (iorfs.dir / "file").touch()
    assert "holds files" in one_line(iorfs.run(*NONE, "."))
    assert "Not a directory" in one_line(iorfs.run(*NONE, "file"))
    other = iorfs.mountpoint()
    namespace.mount("tmpfs", other, "tmpfs")
    assert "another filesystem" in one_line(iorfs.run(*NONE, other))


def test_the_daemon_holds_nothing_of_its_caller(iorfs):
    path = iorfs.mountpoint()
    assert iorfs.sh(f"iorfs --collect none {path} 7>&1 | cat") == ""
    pid = iorfs.adopt(path).pid
    assert [os.readlink(f"/proc/{pid}/fd/{n}") for n in range(3)] == ["/dev/null"] * 3
    assert os.readlink(f"/proc/{pid}/cwd") == "/"
    assert os.getsid(pid) == pid


def test_it_starts_with_stdio_closed(iorfs):
    path = iorfs.mountpoint()
    iorfs.sh(f"iorfs --collect none {path} <&- >&- 2>&-")
    assert iorfs.adopt(path).status()["rows"] == 0


def test_umount_ends_it(mount):
    mount.unmount()
    assert list(mount.path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_unmounts(iorfs, number):
    path = iorfs.mountpoint()
    iorfs.sh(["env", "--default-signal", "iorfs", *NONE, path])  # the tests may run under nohup
    mount = iorfs.adopt(path)
    mount.signal(number)
    assert mount.wait_exit() and not mount.is_mounted()


def test_under_nohup_a_hangup_does_not_end_it(iorfs):
    path = iorfs.mountpoint()
    process = iorfs.spawn(["nohup", "iorfs", "-f", "--collect", "none", path])
    wait_for(lambda: (path / "status").exists())
    mount = iorfs.adopt(path)
    mount.signal(signal.SIGHUP)
    # A signal that it took would be handled between these two.
    assert mount.status()["pid"] == mount.status()["pid"] == process.pid


def test_in_the_foreground_it_notifies_logs_and_stays(iorfs):
    path = iorfs.mountpoint()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(iorfs.dir / "notify"))
        env = {"NOTIFY_SOCKET": str(iorfs.dir / "notify")}
        process = iorfs.spawn(["iorfs", "-f", *NONE, path], env=env)
        assert manager.recv(100) == b"READY=1"
    mount = iorfs.adopt(path)
    assert mount.pid == process.pid
    mount.run("echo dance > ctl", check=False)
    mount.unmount()
    assert process.finish().stderr.startswith("iorfs: ctl: there is no command 'dance'")


def test_mount_options_are_the_same_options(iorfs):
    process = iorfs.spawn("sleep 100")
    options = f"rw,nofail,pid={process.pid},syscalls=read,write,x-systemd.y=1,max-memory=8M"
    mount = iorfs.mount("-o", options)
    assert mount.status()["max_memory"] == 8 << 20
    assert {f"scope pid {process.pid}", "syscalls read,write"} < set(mount.read("ctl").split("\n"))


def test_it_serves_as_a_mount_helper(iorfs):
    (iorfs.dir / "mount.iorfs").symlink_to(BINARY)
    path = iorfs.mountpoint()
    iorfs.sh(f"./mount.iorfs any {path} -f -o rw,collect=none")
    assert not namespace.mounts_under(path)
    iorfs.sh(f"./mount.iorfs any {path} -sn -o rw,collect=none,owner=nobody")
    assert iorfs.adopt(path).path.stat().st_uid == NOBODY.uid


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_status_is_the_commands_and_the_mount_stays(iorfs, script, status):
    mount = iorfs.command(["sh", "-c", f"printf abc > a; {script}"], check=False)
    assert (mount.result.returncode, mount.result.stderr) == (status, "")
    assert written(mount) == {"a": 3}


def test_a_command_that_cannot_run_mounts_nothing(iorfs):
    need_bpf()
    (iorfs.dir / "plain").touch()
    assert "cannot run 'no-such'" in one_line(iorfs.run("mnt", "--", "no-such"), 127)
    assert "Permission denied" in one_line(iorfs.run("mnt", "--", "./plain"), 126)
    assert os.listdir(iorfs.dir) == ["plain"]


def test_the_search_of_path_is_not_profiled(iorfs):
    mount = iorfs.command(["true"], env={"PATH": f"/no/a:/no/b:{os.environ['PATH']}"})
    assert mount.collapsed("syscall=execve/by=path/count.collapsed") == {frames("/usr/bin/true"): 1}


def test_a_script_without_an_interpreter_line_runs(iorfs):
    iorfs.sh("echo 'echo hello $1' > script; chmod +x script")
    assert iorfs.command(["./script", "you"]).result.stdout == "hello you\n"


def test_one_shot_prints_the_summary_and_leaves_nothing(iorfs):
    need_bpf()
    process = iorfs.spawn(["iorfs", "--", "sh", "-c", "cat; printf abc > made; exit 3"])
    result = process.finish(stdin="through\n", check=False)
    assert (result.returncode, result.stdout) == (3, "through\n")
    assert "made" in result.stderr and "openat" in result.stderr
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_a_signal_to_iorfs_reaches_the_command_and_the_summary_still_comes(iorfs):
    need_bpf()
    process = iorfs.spawn(["iorfs", "--", "sh", "-c", "echo up; exec sleep 100"], sudo=NOBODY)
    assert process.readline() == "up\n"
    os.kill(process.pid, signal.SIGTERM)
    result = process.finish(check=False)
    assert result.returncode == 143 and "execve" in result.stderr


def test_the_command_gets_the_signals_of_its_caller(iorfs):
    probe = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert iorfs.command(probe).result.stdout == iorfs.sh(probe)


@pytest.mark.parametrize("end", ["signal", "umount"])
def test_save_writes_the_live_profile_at_the_end(iorfs, end):
    (iorfs.dir / "saved").write_text("older")
    shell = Shell(iorfs, "--save", "saved", "--owner", "nobody")
    shell.write("a", 5)
    if end == "signal":
        shell.mount.signal(signal.SIGTERM)
        wait_for(lambda: not shell.mount.is_mounted())
    else:
        shell.mount.unmount()
    about = (iorfs.dir / "saved").stat()
    assert (about.st_uid, about.st_mode & 0o777) == (NOBODY.uid, 0o600)
    assert sorted(os.listdir(iorfs.dir)) == ["a", "saved"]
    reader = iorfs.empty()
    iorfs.sh(["cp", "saved", reader / "import/s"])
    assert written(reader, "snapshots/s/") == {"a": 5}


def test_one_shot_saves_too(iorfs, mount):
    need_bpf()
    iorfs.sh(f"iorfs --save saved -- sh -c 'printf ab > a'; cp saved {mount}/import/s")
    assert written(mount, "snapshots/s/") == {"a": 2}
