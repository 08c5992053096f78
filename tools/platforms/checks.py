"""What each name of `./x platforms` does. Each starts from a bare root, as a new user's machine would."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from tools.platforms.root import OWN_CPU, Root, bare_root
from tools.private_runtime import Failure, test_files
from tools.wheel.build import build

# docs/install.md names the same.
CORE_PACKAGES = (
    "cmake gcc libc6-dev libjansson-dev libmsgpack-dev libspng-dev libuv1-dev ninja-build pkgconf python3-dev"
)
# Those that lean on the interpreter: its C API, its private names, its import system and its tracebacks.
PYTHON_TESTS = "audio_window c_nodes harness loading projects record replay sdk_bags sdk_nodes time_sync"
TEST_LIBRARIES = "hypothesis lz4 mcap msgpack numpy pillow pydantic pytest pytest-xdist zstandard"

build_once = cache(build)


@dataclass
class Options:
    video: Path
    keep: bool

    def root(self, release: int, cpu: str = OWN_CPU) -> AbstractContextManager[Root]:
        return bare_root(release, cpu, keep=self.keep)


def expect(root: Root, script: str, words: str) -> None:
    if words not in root.run(script):
        raise Failure(f"error: this did not print {words!r}: {script}")


def expect_refusal(root: Root, script: str, words: str) -> None:
    expect(root, f"if {script}; then exit 1; fi", words)


def run_demo(root: Root, options: Options) -> None:
    root.put_checkout()
    root.put(options.video, "tatolab/garden.mp4")
    expect(root, "cd tatolab; ./x demo garden.mp4", "motion started")


def demo(release: int, options: Options) -> None:
    with options.root(release) as root:
        run_demo(root, options)


def tests(release: int, options: Options) -> None:
    with options.root(release) as root:
        root.put_checkout()
        root.run("tatolab/x test")


def arm64(options: Options) -> None:
    with options.root(12, "aarch64") as root:
        run_demo(root, options)
        root.install("libcmocka-dev")
        root.run("cd tatolab; cmake --preset dev >/dev/null; cmake --build build/dev --target c-tests | tail -n 40")
        root.run("ctest --test-dir tatolab/build/dev --output-on-failure --no-tests=error")


def core(options: Options) -> None:
    with options.root(13) as root:
        root.install(*CORE_PACKAGES.split(), "git", "python3-venv")
        root.put_checkout()
        root.put(options.video, "garden.mp4")
        root.run("python3 -m venv venv; venv/bin/pip install --quiet ./tatolab uv")
        commit = "git init -q; git add .; git -c user.name=user -c user.email=user@localhost commit -qm All"
        root.run(f"cd tatolab; {commit}; ~/venv/bin/uv tool install --quiet git+file://$PWD")
        for program in ("venv/bin/tatolab", ".local/bin/tatolab"):
            expect(root, f"{program} nodes", "sudo apt install libsdl2-dev")
            expect(root, f"{program} devices", "sudo apt install libvulkan-dev")
            expect_refusal(root, f"{program} run --dir tatolab/examples/doorbell", "sudo apt install libavformat-dev")
            root.run(f"timeout --preserve-status -s INT 3 {program} run --dir tatolab/examples/robot | tail -n 5")


def wheel(cpu: str, releases: tuple[int, ...], options: Options) -> None:
    file = build_once(cpu, keep=options.keep)
    for release in releases:
        with options.root(release, cpu) as root:
            root.install("python3-venv")
            root.put_checkout()
            root.put(file, file.name)
            root.put(options.video, "garden.mp4")
            root.run(f"python3 -m venv venv; venv/bin/pip install --quiet {file.name}")
            root.run("venv/bin/tatolab nodes; venv/bin/tatolab devices")
            expect(root, "venv/bin/tatolab nodes MicrophoneSource", "sudo apt install libasound2")
            doorbell = "DOORBELL_VIDEO=~/garden.mp4 venv/bin/tatolab run --dir tatolab/examples/doorbell"
            root.run(f"{doorbell}; find tatolab/examples/doorbell/clips -name '*.mp4' -size +8k | grep .")
            # This root has no library with which to reach that display.
            watcher = "venv/bin/tatolab run --dir tatolab/examples/motion-watcher"
            expect(root, f"DISPLAY=:99 MOTION_TINT=1 timeout --preserve-status 15 {watcher}", "sudo apt install glslc")
            expect(root, "cat tatolab/examples/motion-watcher/.streamlib/logs/* | grep DISPLAY", "apt install libx11-6")
            expect(root, "timeout --preserve-status 5 venv/bin/tatolab ui --port 0", "http://127.0.0.1:")
            expect_refusal(root, "venv/bin/tatolab join nats://127.0.0.1:1", "unreachable")


def pythons(options: Options) -> None:
    if not (micromamba := shutil.which("micromamba")):
        raise Failure("error: conda-forge's Pythons are installed with micromamba, which is not on the PATH")
    with options.root(12) as root:
        root.install("ffmpeg", "g++")
        root.put_checkout()
        root.put(Path(micromamba), "micromamba")
        root.run("chmod +x micromamba; tatolab/x build")
        files = " ".join(test_files(PYTHON_TESTS))
        for name, wanted in ("3.12", "python=3.12"), ("newest", "python-gil"):
            python = f"~/{name}/bin/python"
            root.run(f"./micromamba create --yes -p ~/{name} -c conda-forge {wanted} pip; {python} --version")
            root.run(f"{python} -m pip install --quiet {TEST_LIBRARIES}")
            # Built against that Python's own headers, as `pip install .` would be.
            configure = f"cmake --preset dev -B build/{name} -DTL_TESTS=OFF -DPython_EXECUTABLE=$(echo {python})"
            root.run(f"cd tatolab; {configure} >/dev/null; cmake --build build/{name} | tail -n 40")
            root.run(f"cd tatolab; TATOLAB_BUILD=build/{name} {python} -m pytest -q -n 4 --dist=loadfile {files}")
            # And the other way: Tatolab in the system's Python, with the project in that one.
            doorbell = f"tatolab/build/release/bin/tatolab run --dir tatolab/examples/doorbell --python {python}"
            root.put(options.video, "garden.mp4")
            expect(root, f"DOORBELL_VIDEO=~/garden.mp4 {doorbell}", f"{name}/bin/python")


CHECKS: dict[str, tuple[str, Callable[[Options], None]]] = {
    "debian-12": ("./x demo on Debian 12", partial(demo, 12)),
    "debian-13": ("./x demo on Debian 13", partial(demo, 13)),
    "debian-12-test": ("./x test on Debian 12", partial(tests, 12)),
    "debian-13-test": ("./x test on Debian 13", partial(tests, 13)),
    "core": ("pip and uv install the source, with only the core's libraries", core),
    "wheel": ("the wheel runs the doorbell where there is only Python", partial(wheel, OWN_CPU, (12, 13))),
    "pythons": ("the SDK's tests on conda-forge's Python 3.12, and its newest", pythons),
    "arm64": ("./x demo and the C tests on Debian 12 for arm64, emulated", arm64),
    "arm64-wheel": ("the wheel for arm64, emulated", partial(wheel, "aarch64", (12,))),
}
