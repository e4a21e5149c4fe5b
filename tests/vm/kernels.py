# SPDX-License-Identifier: MIT
"""Debian's kernel packages, unpacked into a cache and never installed."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "iorfs/kernels"
PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 fuse overlay".split()
MODULE_FOLDERS = "arch crypto lib fs net/9p drivers/virtio drivers/block".split()
DECOMPRESSORS = {b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


def _output(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def _download(series: str, folder: Path) -> Path:
    """The package that the series' metapackage names today."""
    apt = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "-o", "Acquire::Retries=3"]
    if os.geteuid() == 0:
        subprocess.run([*apt, "update"], check=False)
    depends = _output("apt-cache", "depends", PACKAGES[series])
    _output(*apt, "download", re.findall(r"Depends: (linux-image-\S+)", depends)[0], cwd=folder)
    return next(folder.glob("*.deb"))


def _unpack(package: Path, folder: Path) -> None:
    wanted = ["./boot/vmlinuz-*", "*/modules.builtin*", "*/modules.order"]
    wanted += [f"*/kernel/{name}/*" for name in MODULE_FOLDERS]
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as deb:
        tar = ["tar", "-x", "--wildcards", *wanted]
        subprocess.run(tar, stdin=deb.stdout, cwd=folder, check=True)


def _decompress_image(image: bytes) -> bytes:
    """The ELF kernel in a bzImage: emulating its own decompressor would take seconds a boot."""
    offset, length = (int.from_bytes(image[at : at + 4], "little") for at in (0x248, 0x24C))
    start = (image[0x1F1] + 1) * 512 + offset
    payload = image[start : start + length - 4]  # the last four bytes are the ELF's size
    tool = next(tool for magic, tool in DECOMPRESSORS.items() if payload.startswith(magic))
    return subprocess.run([tool, "-dc"], input=payload, stdout=subprocess.PIPE, check=True).stdout


def _copy_modules(tree: Path, release: str, target: Path) -> None:
    """Numbered, so that loading them in the order of their names satisfies each."""
    _output("depmod", "-b", tree, release)
    plan = _output("modprobe", "-d", tree, "-S", release, "--show-depends", "-a", *MODULES)
    paths = dict.fromkeys(Path(path) for path in re.findall(r"(?m)^insmod (\S+)", plan))
    target.mkdir()
    # The module for the CPU's own CRC32 fails to load where the emulator lacks it.
    for number, path in enumerate(path for path in paths if "intel" not in path.name):
        copy = shutil.copy(path, target / f"{number:02}-{path.name}")
        if path.suffix == ".xz":
            _output("xz", "-d", copy)


def fetch(series: str) -> Path:
    """A folder that holds vmlinux and modules/. Remove it to get a newer kernel."""
    cached = CACHE / series
    if cached.exists():
        return cached
    print(f"Fetching Debian's Linux {series} into {cached}", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        tree, kept = Path(name), Path(name) / "kept"
        _unpack(_download(series, tree), tree)
        image = next(tree.glob("boot/vmlinuz-*"))
        kept.mkdir()
        (kept / "vmlinux").write_bytes(_decompress_image(image.read_bytes()))
        _copy_modules(tree, image.name.removeprefix("vmlinuz-"), kept / "modules")
        if not cached.exists():
            kept.rename(cached)
    return cached
