"""Real sound servers of a test's own. Each has one null sink, listens on a Unix socket, and loads nothing else."""

import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from .desk import PATIENCE, REPOSITORY, wait_for

UNPACKED = REPOSITORY / "build/sound-servers"

PULSEAUDIO = """
load-module module-null-sink sink_name=room format=s16le rate=48000 channels=2 norewinds={norewinds:d}
load-module module-native-protocol-unix socket={folder}/pulse/native auth-anonymous=1
"""

PIPEWIRE_COMMON = """
context.spa-libs = { audio.convert.* = audioconvert/libspa-audioconvert, support.* = support/libspa-support }
context.properties = { support.dbus = false, mem.allow-mlock = false, %s }
context.modules = [
    { name = libpipewire-module-protocol-native }
    { name = libpipewire-module-client-node }
    { name = libpipewire-module-adapter }
    { name = libpipewire-module-metadata }
    %s
]
"""
PIPEWIRE = PIPEWIRE_COMMON % (
    "core.daemon = true, core.name = pipewire-0, default.clock.min-quantum = 1024",
    """{ name = libpipewire-module-access }
    { name = libpipewire-module-link-factory }""",
)
PIPEWIRE += """
context.objects = [
    { factory = metadata, args = { metadata.name = default } }
    { factory = adapter, args = {
        factory.name = support.null-audio-sink, node.name = room, media.class = Audio/Sink, audio.position = [ FL FR ]
    } }
]
"""
PIPEWIRE_CLIENT = PIPEWIRE_COMMON % ("", "") + "stream.properties = { stream.capture.sink = true }"
PIPEWIRE_PULSE = PIPEWIRE_COMMON % ("", "{ name = libpipewire-module-protocol-pulse }")
PIPEWIRE_PULSE += 'pulse.properties = { server.address = [ "unix:native" ] }'

ALSA_PULSE = """
pcm.speaker {{ type pulse, server "unix:{folder}/pulse/native", device "room" }}
pcm.monitor {{ type pulse, server "unix:{folder}/pulse/native", device "room.monitor" }}
"""
ALSA_PIPEWIRE = """
pcm_type.pipewire.lib "{plugin}"
pcm.speaker {{ type pipewire, playback_node "room" }}
pcm.monitor {{ type pipewire, capture_node "room" }}
"""


def installed(name):
    program = shutil.which(name)
    assert program, f"no {name} on PATH: install the [test] section of packages.txt"
    return program


def unpacked(pattern):
    path = next(UNPACKED.glob(pattern), None)
    assert path, f"no {pattern} in {UNPACKED}: ./x test unpacks it"
    return path


class SoundServer:
    """`kind` is `pulseaudio`, `pipewire` or `pipewire-pulse`. It does not run until `start`.

    With `client_env`, ALSA has two devices: `speaker`, and `monitor`, which records what that plays. With
    `wakes_slowly`, PulseAudio's sink keeps its default of sleeping for 2 s at a time until it is used.
    """

    def __init__(self, kind, wakes_slowly=False):
        self.kind = kind
        self.folder = folder = Path(tempfile.mkdtemp(prefix="sound"))  # short, since it holds sockets
        self.log = folder / "log"
        self.processes = []
        plugin = unpacked("usr/lib/*/alsa-lib/libasound_module_pcm_pipewire.so")
        files = {
            "alsa.conf": (ALSA_PIPEWIRE if kind == "pipewire" else ALSA_PULSE).format(folder=folder, plugin=plugin),
            "pulse-client.conf": f"autospawn = no\ncookie-file = {folder}/cookie\n",
            "pulse-daemon.conf": "high-priority = no\nrealtime-scheduling = no\nexit-idle-time = -1\n",
            "pulse.pa": PULSEAUDIO.format(folder=folder, norewinds=not wakes_slowly),
            "pipewire.conf": PIPEWIRE,
            "pipewire-pulse.conf": PIPEWIRE_PULSE,
            "client.conf": PIPEWIRE_CLIENT,
            "client-rt.conf": PIPEWIRE_CLIENT,
        }
        for name, text in files.items():
            (folder / name).write_text(text)
        (folder / "pulse").mkdir(0o700)
        self.client_env = {
            "ALSA_CONFIG_PATH": f"{folder}/alsa.conf",
            "PULSE_CLIENTCONFIG": f"{folder}/pulse-client.conf",
            "PIPEWIRE_CONFIG_DIR": str(folder),
            "PIPEWIRE_RUNTIME_DIR": str(folder),
            "PIPEWIRE_REMOTE": f"{folder}/pipewire-0",
        }

    def start(self):
        if self.kind == "pulseaudio":
            self._start_pulseaudio()
        else:
            self._start_pipewire()

    def kill(self):
        for process in self.processes:
            process.kill()
        while self.processes:
            self.processes.pop().wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def _start_pulseaudio(self):
        modules = unpacked("usr/lib/**/module-null-sink.so").parent
        libraries = f"{modules}:{unpacked('usr/lib/**/libpulsecore-*.so').parent}"
        flags = ["-n", "--file=pulse.pa", "--use-pid-file=no", f"--dl-search-path={modules}"]
        self._spawn(unpacked("usr/bin/pulseaudio"), *flags, LD_LIBRARY_PATH=libraries, PULSE_CONFIG="pulse-daemon.conf")
        self._wait_listening("pulse/native")

    def _start_pipewire(self):
        self._spawn(installed("pipewire"), "-c", self.folder / "pipewire.conf")
        self._wait_listening("pipewire-0")
        # Only the part that links streams: the others look for cards, cameras and Bluetooth.
        is_old = Path("/usr/share/wireplumber/policy.conf").exists()
        self._spawn(installed("wireplumber"), *(["-c", "policy.conf"] if is_old else ["--profile", "policy"]))
        wait_for(lambda: "room:monitor_FL" in self._ports(), "the null sink's ports")
        if self.kind == "pipewire-pulse":
            self._spawn(installed("pipewire"), "-c", self.folder / "pipewire-pulse.conf")
            self._wait_listening("pulse/native")

    def _env(self):
        """Nothing is inherited: not the desktop's sockets, and not a sanitizer."""
        env = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(self.folder))
        return env | dict.fromkeys(["DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"], "disabled:")

    def _spawn(self, *command, **env):
        with self.log.open("ab") as log:
            options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, env=self._env() | env, **options))

    def _check_alive(self):
        assert all(process.poll() is None for process in self.processes), self.log.read_text()

    def _ports(self):
        self._check_alive()
        command, env = [installed("pw-link"), "--output"], self._env() | self.client_env
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False, timeout=PATIENCE).stdout

    def _wait_listening(self, name):
        def is_listening():
            self._check_alive()
            with socket.socket(socket.AF_UNIX) as client:
                return client.connect_ex(str(self.folder / name)) == 0

        wait_for(is_listening, f"the start of {self.kind}")
