"""The rows whose contenders are written in C."""

import shutil
from dataclasses import replace

from bench import c_taps
from bench.c_programs import build, read_report
from bench.row import (
    CPU,
    MEDIAN,
    P99,
    RATE,
    Contender,
    Figure,
    Figures,
    Row,
    Target,
    pair,
    percentile_us,
    run_commands,
    run_stream,
)
from bench.work import Job
from tools.private_runtime import PrivateRuntime

LATENCY, SPEED = [MEDIAN, P99, CPU], [RATE, CPU]
WRITE_COST = "median ns"
WOKEN, SPINNING, ZEROMQ, SHMSINK = "woken floor", "spinning floor", "ZeroMQ + msgpack-c", "shmsink, in place"
ICEORYX, ICEORYX_POLLING = "iceoryx, no msgpack", "iceoryx, polling"
# iceoryx's sockets, locks and memory have fixed names. With a /tmp and a /dev/shm of its own, it meets no other RouDi
# and leaves nothing behind. The job's folder becomes that /tmp, and RouDi ends with the program.
WITH_ROUDI = """
    mount --bind "$0" /tmp && mount -t tmpfs tmpfs /dev/shm || exit
    setpriv --pdeathsig KILL iox-roudi --log-level error --monitoring-mode off &
    exec /tmp/iceoryx "$@"
"""


def built(program: str, contender: Contender, longer: int) -> Contender:
    """A fast contender is given `longer` times the row's messages, so that its turn is not over in an instant."""

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        build(runtime, program)
        return contender(runtime, replace(job, warm_up=job.warm_up * longer, count=job.count * longer))

    return take_turn


def tatolab(function: str, figures: list[Figure], *options: str, longer: int = 1) -> Contender:
    (command,) = run_stream(f"tatolab_c.py:{function}")
    return built("nodes", pair([[*command, *options]], figures), longer)


def peer(command: str, figures: list[Figure], longer: int = 1) -> Contender:
    return built(command.split()[0], pair([f"build/bench/{command}".split()], figures), longer)


def iceoryx(arguments: str, figures: list[Figure], longer: int = 1) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        shutil.copy(build(runtime, "iceoryx"), job.folder)
        inside = ["env", f"BENCH_JOB={replace(job, folder='/tmp').to_text()}"]
        command = ["unshare", "-rm", *inside, "sh", "-c", WITH_ROUDI, job.folder, *arguments.split()]
        return pair([command], figures)(runtime, job)

    return built("iceoryx", take_turn, longer)


def shmsink(way: str, width: int, height: int, longer: int = 1) -> Contender:
    commands = [["build/bench/shmsink", role, way, str(width), str(height)] for role in ("sender", "receiver")]
    return built("shmsink", pair(commands, SPEED), longer)


def write_cost(readers: int) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        run_commands(runtime, job, run_stream(f"tatolab_c.py:readers_{readers}"))
        for number in range(readers):
            read_report(job, f"receiver-{number}")
        # A sample is the time of 1,000 writes.
        sender = read_report(job, "sender")
        return {WRITE_COST: percentile_us(sender, 50), "p99 ns": percentile_us(sender, 99)}

    return built("nodes", take_turn, 1)


def frames(name: str, width: int, height: int, copies: int) -> Row:
    size = ["--set", f"sender.width={width}", "--set", f"sender.height={height}"]
    contenders = {
        "tatolab": tatolab("frames", SPEED, *size, longer=300_000 // copies),
        SHMSINK: shmsink("in-place", width, height, longer=50_000 // copies),
        "shmsink, copying": shmsink("copying", width, height),
    }
    targets = [Target(RATE.name, "tatolab", "≥", 10, other) for other in list(contenders)[1:]]
    # Only the copying shmsink touches more than 16 bytes of a frame.
    return Row(f"C to C, lossless, handles of {name} frames, not their pixels", copies, 0, contenders, targets)


C_ROWS = {
    "c-latency": Row(
        "C to C, one way, at 1 kHz",
        1000,
        1,
        {
            "tatolab": tatolab("one_way", LATENCY),
            WOKEN: peer("floor woken one-way", LATENCY),
            SPINNING: peer("floor spinning one-way", LATENCY),
            ZEROMQ: peer("zeromq one-way", LATENCY),
            ICEORYX: iceoryx("sleeping one-way", LATENCY),
        },
        [Target(MEDIAN.name, "tatolab", "≤", 1.2, WOKEN), Target(MEDIAN.name, "tatolab", "<", 1, ZEROMQ)],
    ),
    "c-ping-pong": Row(
        "C to C, ping-pong, half of the round trip",
        10_000,
        0,
        {
            "tatolab": tatolab("ping_pong", LATENCY, longer=10),
            WOKEN: peer("floor woken ping-pong", LATENCY, longer=4),
            SPINNING: peer("floor spinning ping-pong", LATENCY, longer=10),
            ZEROMQ: peer("zeromq ping-pong", LATENCY),
            "ZeroMQ, polling": peer("zeromq ping-pong polling", LATENCY),
            ICEORYX: iceoryx("sleeping ping-pong", LATENCY, longer=4),
            ICEORYX_POLLING: iceoryx("polling ping-pong", LATENCY, longer=10),
        },
        [Target(MEDIAN.name, "tatolab", "≤", 0.1, other) for other in (ZEROMQ, "ZeroMQ, polling")],
    ),
    "c-throughput": Row(
        "C to C, lossless, 128 bytes",
        1_000_000,
        0,
        {
            "tatolab": tatolab("one_way", SPEED, longer=3),
            SPINNING: peer("floor spinning one-way", SPEED, longer=10),
            ZEROMQ: peer("zeromq one-way", SPEED),
            ICEORYX: iceoryx("sleeping one-way", SPEED),
            ICEORYX_POLLING: iceoryx("polling one-way", SPEED),
        },
        [Target(RATE.name, "tatolab", "≥", 3, ZEROMQ)],
    ),
    "c-1080p": frames("1080p", 1920, 1080, 1000),
    "c-4k": frames("4K", 3840, 2160, 200),
    "c-readers": Row(
        "The writer's CPU time for a write, with busy readers",
        300_000,
        0,
        {"16 readers": write_cost(16), "1 reader": write_cost(1)},
        [Target(WRITE_COST, "16 readers", "≤", 1.5, "1 reader")],
    ),
    "c-tap": Row(
        "Whole processes under callgrind, at 1 kHz",
        1000,
        1,
        {
            "a tap": c_taps.instructions(taps=1),
            "a trace": c_taps.instructions(traces=True),
            "unwatched": c_taps.instructions(),
            "no history or spans": c_taps.instructions(observes=False),
        },
        [
            Target(c_taps.INSTRUCTIONS, "a tap", "≤", 1.01, "unwatched"),
            Target(c_taps.INSTRUCTIONS, "a trace", "≤", 1.01, "unwatched"),
            Target(c_taps.BOTH_ENDS, "unwatched", "≤", 1.05, "no history or spans"),
        ],
        turns=3,
    ),
    "c-8-taps": Row(
        "A 5 kHz stream, followed by taps",
        5000,
        0,
        {"8 taps": c_taps.at_5_khz(8), "no tap": c_taps.at_5_khz(0)},
        [Target(c_taps.BAGS_A_SECOND, "8 taps", "≥", 0.99, "no tap"), Target(c_taps.DROPPED, "8 taps", "≤", 0)],
    ),
}
