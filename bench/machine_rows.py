"""The rows whose bags cross from one runtime to another, through a NATS server."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench.c_programs import build, read_report
from bench.everyday import resident_mib
from bench.machines import Machine, open_site
from bench.row import CPU, MEDIAN, P99, Contender, Figures, Row, Target, run_commands
from bench.work import Job, cpu_seconds_of
from tools.private_runtime import Failure, PrivateRuntime

BARE = "bare libnats"
BRIDGE_CPU, BYTES = "bridge µs a bag", "bytes a bag"
ENDLESS = 10**15


def rates(counts: Callable[[], Figures], wait: Callable[[], object]) -> Figures:
    """How much each count grows in a second, during `wait`."""
    before, start = counts(), time.monotonic()
    wait()
    after, seconds = counts(), time.monotonic() - start
    return {name: (after[name] - before[name]) / seconds for name in before}


def cpu_of(*pids: int) -> float:
    """Its rate is in % of a core."""
    return 100 * sum(map(cpu_seconds_of, pids))


def await_reports(machine: Machine, job: Job, roles: list[str]) -> None:
    time.sleep(job.count * job.interval_ms / 1000)  # looking meanwhile would only disturb them
    machine.await_that(lambda: all(Path(job.folder, f"{role}.json").exists() for role in roles), "the last bag")


def latency_figures(job: Job, daemons: list[int], turn: Callable[[], object]) -> Figures:
    before = cpu_of(*daemons)
    turn()
    daemons_share = (cpu_of(*daemons) - before) / (job.count * job.interval_ms / 1000)
    sender, receiver = read_report(job, "sender"), read_report(job, "receiver")
    if receiver.measured != sender.measured:
        raise Failure("not every message was delivered")
    figures = {each.name: each.of_turn(sender, receiver) for each in (MEDIAN, P99, CPU)}
    figures[CPU.name] += daemons_share
    return figures


def our_latency(runtime: PrivateRuntime, job: Job) -> Figures:
    build(runtime, "nodes")
    with open_site(job) as site:
        source, reader = site.machine("source"), site.machine("reader")
        source.run("bags")
        reader.run("receiver")

        def turn() -> None:
            site.go()
            await_reports(reader, job, ["sender", "receiver"])

        return latency_figures(job, [site.server.pid, source.pid, source.bridge, reader.pid, reader.bridge], turn)


def bare_latency(runtime: PrivateRuntime, job: Job) -> Figures:
    program = build(runtime, "libnats")
    with open_site(job) as site:
        return latency_figures(job, [site.server.pid], lambda: run_commands(runtime, job, [[program, site.server.url]]))


def source_cost(machines: int, readers_each: int) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        build(runtime, "nodes")
        with open_site(job) as site:
            source = site.machine("source")
            source.run("bags")
            readers = []
            for number in range(machines):
                names = [f"receiver-{number}-{each}" for each in range(readers_each)]
                site.machine(f"reader-{number}").run("pollers", BENCH_READERS=" ".join(names))
                readers += names

            def costs() -> Figures:
                sent, cpu_us = site.first_connection(), cpu_seconds_of(source.bridge) * 1e6
                return {BRIDGE_CPU: cpu_us, "messages a bag": sent["in_msgs"], BYTES: sent["in_bytes"]}

            before = costs()
            site.go()
            await_reports(source, job, readers)  # a poller reports only if it has had every bag
            return {name: (cost - before[name]) / job.count for name, cost in costs().items()}

    return take_turn


def idle(runtime: PrivateRuntime, job: Job) -> Figures:
    del runtime
    with open_site(job) as site:
        machine = site.machine("idle")
        site.machine("other")
        time.sleep(job.warm_up / 1000)

        def counts() -> Figures:
            seen = site.first_connection()
            return {"sent/s": seen["in_msgs"], "received/s": seen["out_msgs"], "bridge %": cpu_of(machine.bridge)}

        figures = rates(counts, lambda: time.sleep((job.count - job.warm_up) / 1000))
        return figures | {"bridge MiB": resident_mib(machine.bridge)}


def throughput(sending: str, receiving: str, *options: str) -> Contender:
    """The source offers more than can be carried."""

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        build(runtime, "nodes")
        with open_site(replace(job, warm_up=ENDLESS, count=ENDLESS)) as site:
            source, reader = site.machine("source"), site.machine("reader")
            source.run(sending, *options)
            reader.run(receiving)

            def counts() -> Figures:
                (sender,), graph = source.graph()["nodes"], reader.graph()
                if graph["nodes"][0]["components"]["restarts"]:
                    raise Failure("the receiver had a wrong message")
                return {
                    "received/s": graph["links"][0]["metrics"]["received"],
                    "offered/s": sender["components"]["metrics"]["sent_bags_by_output_port"]["out"],
                    "MB/s": site.first_connection()["in_bytes"] / 1e6,
                    "sending bridge %": cpu_of(source.bridge),
                    "server %": cpu_of(site.server.pid),
                    "receiving bridge %": cpu_of(reader.bridge),
                }

            site.go()
            time.sleep(job.warm_up / 1000)
            return rates(counts, lambda: time.sleep((job.count - job.warm_up) / 1000))

    return take_turn


# In each, `count` is also the milliseconds that are measured.
MACHINE_ROWS = {
    "nats-latency": Row(
        "C to C on two runtimes, through a NATS server, at 1 kHz",
        2000,
        1,
        {"tatolab": our_latency, BARE: bare_latency},
        [Target(MEDIAN.name, "tatolab", "≤", 1.5, BARE)],
    ),
    "nats-readers": Row(
        "What an output at 1 kHz costs its machine, with readers on others",
        3000,
        1,
        {"100 readers": source_cost(10, 10), "1 reader": source_cost(1, 1)},
        [
            Target(BYTES, "100 readers", "≤", 1.05, "1 reader"),
            Target(BRIDGE_CPU, "100 readers", "≤", 1.05, "1 reader"),
        ],
        turns=3,
    ),
    "nats-idle": Row("A joined machine that neither sends nor reads", 5000, 0, {"tatolab": idle}, turns=3),
    "nats-bags": Row(
        "Bags of 128 bytes from one runtime to another, as many as get through",
        2000,
        0,
        {"tatolab": throughput("bags", "receiver", "--set", "sender.more_a_call=499")},
        turns=3,
    ),
    "nats-frames": Row(
        "Raw 720p frames from one runtime to another, as many as get through",
        2000,
        0,
        {"tatolab": throughput("frames", "frame_receiver")},
        turns=3,
    ),
}
