"""dora-rs: `python -m bench.contenders.dora_pair drop_oldest|backpressure` runs a dataflow with that queue policy.

Both nodes are this module. The dict travels as msgpack bytes, which cost dora less than an Arrow struct would.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgpack

from bench.work import QUEUE, Receiving, Sending, current_job


def send() -> None:
    from dora import Node

    send_output, side, pack = Node().send_output, Sending(), msgpack.Packer().pack
    is_paced = side.job.interval_ms > 0
    while not side.done:
        if is_paced:
            side.sleep_until_due()  # dora's own timers would pass each tick through its daemon
        send_output("out", pack(side.message()))
        side.sent()
    side.wait_for_receiver()


def receive() -> None:
    import pyarrow  # noqa: F401 - or dora imports it at the first message, and a backlog builds
    from dora import Node

    node, side, unpack = Node(), Receiving(), msgpack.unpackb
    try:
        for event in node:
            if event["type"] == "INPUT":
                message = unpack(event["value"].buffers()[1])
                side.received(message["i"], message["sent_ns"])
    finally:
        side.path.touch()  # even after a loss, or dora would wait for a sender that waits for this
    if not side.done:
        sys.exit(f"the input closed after {side.index} messages")


def write_dataflow(path: Path, module: str, queue_policy: str) -> None:
    def node(role: str) -> dict[str, str]:
        return {"id": role, "path": sys.executable, "args": f"-m bench.contenders.{module} {role}"}

    # At full speed it loses messages from a full queue even with backpressure, so there it has room for them all.
    job = current_job()
    link = {"source": "sender/out", "queue_size": QUEUE if job.interval_ms else job.count, "queue_policy": queue_policy}
    nodes = [node("sender") | {"outputs": ["out"]}, node("receiver") | {"inputs": {"messages": link}}]
    path.write_text(json.dumps({"nodes": nodes}))  # JSON is YAML


def become_daemon(module: str, queue_policy: str, variables: dict[str, str]) -> None:
    """Needs a network namespace of its own, so that dora's ports and discovery reach nothing."""
    links = json.loads(subprocess.check_output(["ip", "-json", "link"]))
    if any("UP" in link["flags"] for link in links):
        sys.exit("error: dora is run only in a network namespace of its own, as under `unshare -rn`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    folder = Path(current_job().folder)
    dataflow, overlay = folder / "dataflow.yml", folder / "zenoh.json5"
    write_dataflow(dataflow, module, queue_policy)
    overlay.write_text(json.dumps({"scouting": {"multicast": {"enabled": False}}}))
    # Its telemetry is off unless a variable names an endpoint.
    env = {key: value for key, value in os.environ.items() if not key.startswith(("DORA_", "OTEL_", "ZENOH_"))}
    env |= {"DORA_ZENOH_CONFIG_OVERLAY": str(overlay), "HOME": str(folder), "PYTHONPATH": os.getcwd()}
    env |= {"BENCH_DAEMONS": str(os.getpid()), "RUST_BACKTRACE": "0"} | variables
    os.chdir(folder)
    dora = str(Path(sys.executable).with_name("dora"))
    os.execve(dora, [dora, "run", "--log-level", "error", str(dataflow)], env)


if __name__ == "__main__":
    if role := {"sender": send, "receiver": receive}.get(sys.argv[1]):
        role()
    else:
        become_daemon("dora_pair", sys.argv[1], {})
