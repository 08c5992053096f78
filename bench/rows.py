"""What is measured, who takes part, and the targets."""

import os
from dataclasses import replace
from pathlib import Path

from bench import everyday, inspector, recording, viewer
from bench.c_rows import C_ROWS
from bench.cameras import CAMERAS_ROW
from bench.machine_rows import MACHINE_ROWS
from bench.model_rows import MODEL_ROWS
from bench.processes import runtime_pid
from bench.row import CPU, MEDIAN, P99, RATE, Contender, Figure, Figures, Row, Target, pair, run_stream
from bench.video_rows import VIDEO_ROWS
from bench.work import Job
from tools.private_runtime import REPOSITORY, PrivateRuntime

CPU_A_CALL = Figure("CPU µs a call", lambda _, receiver: 1e6 * receiver.cpu_seconds / receiver.measured)
PEERS_PYTHON = str(REPOSITORY / "build/peers/bin/python")
HEIGHTS = {"1080p": 1080, "4K": 2160}


def python_peer(module: str, *options: str) -> list[list[str]]:
    return [[PEERS_PYTHON, "-m", f"bench.contenders.{module}", role, *options] for role in ("sender", "receiver")]


def tatolab(*figures: Figure, stream: str = "tatolab_pair.py:bags") -> Contender:
    """The CPU of the runtime and of `tatolab run` counts too."""

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        pid = runtime_pid(runtime)
        (command,) = run_stream(stream)
        return pair([["sh", "-c", f'BENCH_DAEMONS="{pid} $$" exec "$@"', "sh", *command]], [*figures])(runtime, job)

    return take_turn


def pyzmq(*figures: Figure) -> Contender:
    return pair(python_peer("pyzmq_pair"), [*figures])


def dora(queue_policy: str, *figures: Figure, module: str = "dora_pair") -> Contender:
    # In a user namespace, root would lose its right to lock as much memory as dora shares.
    unshare = ["unshare", "-nm" if module == "dora_arrays" and os.geteuid() == 0 else "-rnm"]
    # A dataflow that fails leaves its memory in /dev/shm, so it gets one that ends with it.
    own_shm = ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    return pair([[*unshare, *own_shm, PEERS_PYTHON, "-m", f"bench.contenders.{module}", queue_policy]], [*figures])


def iceoryx2(*figures: Figure, program: str = "iceoryx2_pair") -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        try:
            return pair(python_peer(*program.split()), [*figures])(runtime, job)
        finally:
            for path in Path("/dev/shm").glob(f"{Path(job.folder).name}_*"):  # the prefix that it was given
                path.unlink()

    return take_turn


def fewer(times: int, contender: Contender) -> Contender:
    """For a slow contender, so that its turn lasts about as long as the others'."""
    return lambda runtime, job: contender(runtime, replace(job, warm_up=job.warm_up // times, count=job.count // times))


def after_painting(function: str, height: int, *options: str) -> Contender:
    (command,) = run_stream(f"tatolab_pair.py:{function}")
    return pair([[*command, "--set", f"painter.height={height}", *options]], [MEDIAN, P99])


def conversion(title: str, task: str, orders: dict[str, str]) -> Row:
    (ours,) = run_stream("tatolab_convert.py")
    commands = {"to_array": [*ours, "--set", f"converter.task={task}"]}
    commands |= {name: [PEERS_PYTHON, "-m", "bench.contenders.opencv", task, order] for name, order in orders.items()}
    contenders = {name: pair([command], [MEDIAN, CPU_A_CALL]) for name, command in commands.items()}
    targets = [Target(MEDIAN.name, "to_array", "≤", 1, name) for name in orders]
    return Row(f"A 1080p I420 frame to {title}, on one thread", 200, 0, contenders, targets)


LATENCY = Row(
    "Python to Python, one way, at 1 kHz",
    count=1000,
    interval_ms=1,
    contenders={
        "tatolab": tatolab(MEDIAN, P99, CPU),
        "pyzmq": pyzmq(MEDIAN, P99, CPU),
        "dora-rs": dora("backpressure", MEDIAN, P99, CPU),
        # Its default may lose messages, but passes its daemon by.
        "dora-rs, lossy": dora("drop_oldest", MEDIAN, P99, CPU),
        "iceoryx2": iceoryx2(MEDIAN, P99, CPU),
    },
    targets=[
        Target(MEDIAN.name, "tatolab", "≤", 0.5, "pyzmq"),
        *(Target(MEDIAN.name, "tatolab", "≤", 0.25, name) for name in ("dora-rs", "dora-rs, lossy")),
        Target(MEDIAN.name, "tatolab", "≤", 1, "iceoryx2"),
    ],
)

THROUGHPUT = Row(
    "Python to Python, lossless, a 3-key dict",
    count=500_000,
    interval_ms=0,
    contenders={
        "tatolab": tatolab(RATE, CPU),
        "pyzmq": fewer(2, pyzmq(RATE, CPU)),
        "dora-rs": fewer(10, dora("backpressure", RATE, CPU)),
        "iceoryx2": fewer(5, iceoryx2(RATE, CPU)),
        # Our reader spins at this pace.
        "iceoryx2, polling": fewer(3, iceoryx2(RATE, CPU, program="iceoryx2_pair polling")),
    },
    targets=[Target(RATE.name, "tatolab", "≥", 4, "pyzmq"), Target(RATE.name, "tatolab", "≥", 10, "dora-rs")],
)

FRAME = Row(
    "Across a link at 50 Hz, each sent after painting a frame",
    count=80,
    interval_ms=20,
    contenders={
        name: after_painting(function, height)
        for size, height in HEIGHTS.items()
        for name, function in ((f"{size} frame", "frames"), (f"bag after {size}", "bags_after_painting"))
    }
    | {"4K frame, as an array": after_painting("frames", HEIGHTS["4K"], "--set", "viewer.times_opening=true")},
    targets=[Target(MEDIAN.name, f"{size} frame", "≤", 1.2, f"bag after {size}") for size in HEIGHTS],
)

ARRAY_PEERS = {
    "iceoryx2": iceoryx2(MEDIAN, P99, CPU, program="iceoryx2_arrays"),
    # With backpressure, its arrays are copied through its daemon.
    "dora-rs": dora("drop_oldest", MEDIAN, P99, CPU, module="dora_arrays"),
}
ARRAY = Row(
    "Python to Python at 50 Hz, a 10 MB array that was filled in shared memory",
    count=100,
    interval_ms=20,
    contenders={
        name: tatolab(MEDIAN, P99, CPU, stream=f"tatolab_arrays.py:{function}")
        for name, function in (("tatolab", "large"), ("1 kB after 10 MB", "small_after_filling"), ("1 kB", "small"))
    }
    | ARRAY_PEERS,
    targets=[
        Target(MEDIAN.name, "tatolab", "≤", 1.5, "1 kB after 10 MB"),
        *(Target(MEDIAN.name, "tatolab", "<", 1, name) for name in ARRAY_PEERS),
    ],
)

BOTH_ORDERS = {"OpenCV": "convert-first", "OpenCV, resizing first": "resize-first"}
CONVERT_ROWS = {
    "convert-rgb": conversion("RGB", "rgb", {"OpenCV": "convert-first"}),
    "convert-scaled": conversion("640×360 RGB", "scaled", BOTH_ORDERS),
    "convert-letterbox": conversion("a 640×640 letterbox, CHW float32", "letterbox", BOTH_ORDERS),
}

GRAPH = Row(
    "A whole command, start to exit",
    count=20,
    interval_ms=0,
    contenders={"tatolab graph": everyday.graph, "python -c pass": everyday.python_start},
    targets=[Target(everyday.TIME, "tatolab graph", "≤", 0.5, "python -c pass")],
)

SAVES = {
    "node with numpy": everyday.save("tatolab_saved.py", "source.numpy=true"),
    "node without numpy": everyday.save("tatolab_saved.py", "source.numpy=false"),
}
SAVE = Row(
    "From a save to the first bag from the new code",
    count=4,
    interval_ms=0,
    contenders=SAVES | {"import numpy": everyday.import_numpy},
    targets=[Target(everyday.TIME, name, "≤", 2.5, "import numpy") for name in SAVES],
    turns=3,
)

IDLE = Row(
    "At rest: the runtime and two Python nodes, after their ring has wrapped",
    count=1,
    interval_ms=0,
    contenders={"tatolab": everyday.idle},
    targets=[
        Target(everyday.WAKE_UPS, "tatolab", "≤", 0),
        Target(everyday.RUNTIME_MEMORY, "tatolab", "<", 10),
        Target(everyday.NODE_EXCESS, "tatolab", "≤", 4),
        Target(everyday.SHARED_MEMORY, "tatolab", "≤", 1),
    ],
    turns=3,
)

RECORD = Row(
    "`tatolab record`, of 100,000 small bags a second",
    count=100,
    interval_ms=0,
    contenders={"tatolab": recording.record("bags")},
    targets=[Target(recording.DROPPED, "tatolab", "≤", 0)],
    turns=3,
)

RECORD_FRAMES = Row(
    "`tatolab record`, of 720p frames at 500 a second",
    count=20,
    interval_ms=0,
    contenders={"test pattern": recording.record("pattern"), "noise": recording.record("noise")},
    turns=3,
)

INSPECTOR = Row(
    "1080p at 30 fps through an `ordered` reader, beside `tatolab ui`",
    count=100,
    interval_ms=0,
    contenders={"page open": inspector.watched(opens_page=True), "no page": inspector.watched(opens_page=False)},
    targets=[Target(inspector.RATE, "page open", "≥", 0.99, "no page"), Target(inspector.DROPPED, "page open", "≤", 0)],
    turns=3,
)

VIEWER = Row(
    "720p at 30 fps, from its timestamp to a client of `WebViewer`",
    count=50,
    interval_ms=0,
    contenders={"one client": viewer.viewed(1), "ten clients": viewer.viewed(10), "no client": viewer.viewed(0)},
    targets=[Target(viewer.WORST, "one client", "≤", 100), Target(viewer.CPU, "no client", "≤", 0.05, "one client")],
    turns=3,
)

ROWS = (
    C_ROWS
    | MACHINE_ROWS
    | VIDEO_ROWS
    | CONVERT_ROWS
    | {
        "latency": LATENCY,
        "throughput": THROUGHPUT,
        "frame": FRAME,
        "array": ARRAY,
        "cameras": CAMERAS_ROW,
        "graph": GRAPH,
        "save": SAVE,
        "idle": IDLE,
        "record": RECORD,
        "record-frames": RECORD_FRAMES,
        "ui": INSPECTOR,
        "viewer": VIEWER,
    }
    | MODEL_ROWS
)
