"""Builds the wheel in a bare Debian 12, so that it is the same whatever this machine runs."""

import hashlib
from pathlib import Path

from tools.platforms.root import ARCHITECTURES, HOME, OWN_CPU, Root, bare_root
from tools.private_runtime import REPOSITORY

WHEELS = REPOSITORY / "build/wheel"
PREFIX = f"{HOME}/prefix"

TOOLS = "cmake dpkg-dev gcc libc6-dev libwayland-bin make nasm ninja-build pkgconf python3-venv"
LIBRARIES = """
    libasound2-dev libdav1d-dev libgnutls28-dev libjansson-dev libmicrohttpd-dev libmsgpack-dev libnats-dev libopus-dev
    libpython3-dev libsrt-gnutls-dev libuv1-dev libvpx-dev libvulkan-dev libx264-dev libx265-dev zlib1g-dev
    libdecor-0-dev libegl-dev libgl-dev libgles-dev libwayland-dev libx11-dev libxcursor-dev libxext-dev libxfixes-dev
    libxi-dev libxkbcommon-dev libxrandr-dev libxss-dev
"""

# What is built from source comes from Debian 13, for its newer FFmpeg.
ADD_SOURCES = "sed 's/^deb /deb-src /; s/bookworm/trixie/' /etc/apt/sources.list >/etc/apt/sources.list.d/sources.list"


def _run_quietly(root: Root, cpu: str, script: str) -> None:
    folders = f"{PREFIX}/lib/pkgconfig:/usr/lib/{cpu}-linux-gnu/pkgconfig:/usr/share/pkgconfig"
    root.run(f"export PKG_CONFIG_LIBDIR={folders}; {script} >log 2>&1 || {{ tail -n 60 log; exit 1; }}")


def _add_libraries(root: Root, cpu: str) -> None:
    """They take most of the time, so they are kept until their recipe changes."""
    recipe = Path(__file__).with_name("libraries.sh").read_bytes() + LIBRARIES.encode()
    archive = REPOSITORY / f"build/wheel-libraries/{cpu}-{hashlib.sha256(recipe).hexdigest()[:12]}.tar"
    if archive.exists():
        root.put(archive, "prefix.tar")
        root.run("tar -xf prefix.tar")
        return
    print("Building FFmpeg and SDL, which takes a few minutes")
    _run_quietly(root, cpu, f"tatolab/tools/wheel/libraries.sh {cpu} {PREFIX}")
    root.run("tar -cf prefix.tar prefix")
    root.take("prefix.tar", archive)


def build(cpu: str, *, keep: bool = False) -> Path:
    architecture = ARCHITECTURES[cpu]
    compiler = "g++" if cpu == OWN_CPU else f"g++-{cpu.replace('_', '-')}-linux-gnu"
    with bare_root(12, keep=keep) as root:
        print("Installing the compilers and libraries")
        root.run(f"dpkg --add-architecture {architecture}; {ADD_SOURCES}", as_root=True)
        root.install(compiler, *TOOLS.split(), *(f"{name}:{architecture}" for name in LIBRARIES.split()))
        root.put_checkout()
        _add_libraries(root, cpu)
        print("Building the wheel")
        _run_quietly(root, cpu, f"tatolab/tools/wheel/pack.sh {cpu} {PREFIX}")
        name = root.run("ls wheel").strip()
        for old in WHEELS.glob(f"*_{cpu}.whl"):
            old.unlink()
        root.take(f"wheel/{name}", WHEELS / name)
    return WHEELS / name
