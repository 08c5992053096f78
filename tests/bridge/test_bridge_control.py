"""The runtime's side of other machines. The test takes the bridge's place, so it sees all that may leave."""

import json
import os
import signal
import socket
import struct
import sys

import pytest

from support.desk import PATIENCE, is_alive, open_files, wait_for

# Hands its control socket to the test, and lasts as long as a bridge would.
LAUNCHER = """#!{python} -IS
import os, select, socket
with socket.socket(socket.AF_UNIX) as test:
    test.connect({path!r})
    socket.send_fds(test, [b"%d" % os.getpid()], [3])
ending = select.poll()
ending.register(3, select.POLLRDHUP)
ending.poll()
"""

HOUSE = """
ticker, hidden = b.add(Ticker), b.add(Ticker, name="hidden")
b.expose(ticker.output("out"), level=Exposure.PUBLIC)
b.expose(hidden.output("out"))
"""

READERS = """
drain = b.add(Drain)
for address in "garage/porch/meter/level", "garage/porch/meter/other":
    b.connect(b.remote_output(address), drain.input("inp"))
b.connect(b.remote_output("garage/porch/meter/level"), b.add(Drain, name="second").input("inp"))
"""


def send(peer, **body):
    data = json.dumps(body).encode()
    peer.sendall(struct.pack("<II", len(data), 0) + data)


def receive(peer):
    """Descriptors that come with it are closed unseen."""

    def take(size):
        data = b""
        while len(data) < size:
            data += (part := peer.recv(size - len(data)))
            assert part, "the runtime hung up"
        return data

    return json.loads(take(struct.unpack("<II", take(8))[0]))


def ask(desk, op):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(PATIENCE)
        peer.connect(str(next(path for path in desk.socket_folder.rglob("*") if path.is_socket())))
        send(peer, protocol=6, id=1, op=op)
        return receive(peer)["result"]


class Bridge:
    def __init__(self, listener):
        with listener.accept()[0] as launcher:
            pid, [fd], *_ = socket.recv_fds(launcher, 32, 1)
        self.pid, self.peer = int(pid), socket.socket(fileno=fd)
        self.peer.settimeout(PATIENCE)
        self.setup = receive(self.peer)
        self.say("server", connected=True)

    def say(self, op, **body):
        send(self.peer, op=op, **body)

    def until(self, op, **fields):
        """Every message up to the first that fits."""
        heard = [receive(self.peer)]
        while not (fields | {"op": op}).items() <= heard[-1].items():
            heard.append(receive(self.peer))
        return heard

    def want(self, address):
        self.say("want", address=address)
        return self.until("offer", address=address)


@pytest.fixture
def joined(bare_desk):
    """The joined file, and a function that waits for the next bridge."""
    desk, bridges = bare_desk, []
    launcher, path = desk.folder / "launcher", f"\0{desk.socket_folder}"
    launcher.write_text(LAUNCHER.format(python=sys.executable, path=path))
    launcher.chmod(0o700)
    file = desk.folder / "state/tatolab/joined.json"
    file.parent.mkdir(mode=0o700, parents=True)
    stored = {"version": 1, "url": "nats://me:sesame@127.0.0.1:1", "machine": "office", "identity": "x"}
    file.write_text(json.dumps(stored | {"launcher": str(launcher)}))

    def next_bridge():
        bridges.append(Bridge(listener))
        return bridges[-1]

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        listener.settimeout(PATIENCE)
        desk.start_runtime()
        yield file, next_bridge
    for bridge in bridges:
        bridge.peer.close()


def ops(messages):
    return [message["op"] for message in messages if message["op"] != "catalog"]


def test_only_what_is_public_and_wanted_is_wired_to_the_bridge(bare_desk, joined):
    desk, bridge = bare_desk, joined[1]()
    assert bridge.setup["machine"] == "office"
    assert bridge.want("house/ticker/out")[-1]["state"] == "not running"
    desk.launch("house", HOUSE)
    heard = bridge.until("catalog", outputs=["house/ticker/out"])
    assert ops(heard) == ["add_source", "offer"]
    assert (heard[0]["input"], heard[0]["lossless"], heard[1]["state"]) == ("house/ticker/out", False, "ready")

    for address in "", "ticker/out", "House/ticker/out", "office/house/ticker/out", "a/" * 9999, 7, None:
        bridge.say("want", address=address)
    for op in "unwant", "import", "output_removed", "load", None:
        bridge.say(op, address="a/b/c", output="a/b/c/d")
    for address, state in ("ticker/out", "ready"), ("hidden/out", "not exposed"), ("no/such", "not exposed"):
        [offer] = bridge.want(f"house/{address}")
        assert offer["state"] == state
    report = ask(desk, "machines")
    assert (report["url"], report["connected"]) == ("nats://127.0.0.1:1", True)
    assert [row["address"] for row in report["exported"]] == ["house/ticker/out"]

    # A reader that is only cut off has to find a gap in the numbers when it is back.
    bridge.say("unwant", address="house/ticker/out")
    assert not any(message.get("drain") for message in bridge.until("remove_source"))
    sent = desk.nodes("house")["ticker"]["metrics"]["sent_bags_by_output_port"]["out"]
    desk.wait_metric("house", "ticker", "sent_bags_by_output_port", lambda now: now["out"] > sent)

    for number in range(1100):
        bridge.say("want", address=f"no/such/output{number}")
    assert ops(bridge.want("house/ticker/out"))[-2:] == ["add_source", "offer"]
    desk.call("expose", "house", "ticker", "out")
    heard = bridge.until("catalog", outputs=[])
    assert ops(heard) == ["cut_source", "remove_source", "offer"]
    assert not any(message.get("drain") for message in heard)

    desk.call("expose", "house", "ticker", "out", "--public")
    desk.call("stop", "house")
    assert bridge.until("cut_source")[-1]["drain"]
    assert bridge.until("offer", address="house/ticker/out")[-1]["state"] == "not running"

    desk.runtime.kill()
    wait_for(lambda: not is_alive(bridge.pid), "the bridge's end")


def test_strict_fails_on_a_gap_that_cannot_be_counted(bare_desk, joined):
    bridge = joined[1]()
    run = bare_desk.launch("reader", READERS, flags=["--strict"])
    bridge.say("import", output="garage/porch/meter/level", flowing=True, uncounted_gaps=1)
    assert run.wait(PATIENCE) == 1
    assert "may have lost bags from garage/porch/meter/level that cannot be counted" in run.transcript.read_text()


def test_imports_outlast_a_bridge_and_say_what_is_missing(bare_desk, joined):
    desk, (file, next_bridge) = bare_desk, joined
    bridge, level = next_bridge(), "garage/porch/meter/level"

    def wait_link(state, code=None):
        def fits():
            link = desk.link("reader", "second")
            return (link["state"], link.get("awaiting_remote_code")) == (state, code) and link

        return wait_for(fits, f"the link to be {state}")

    def rings():
        return sum("tatolab-ring" in name for name in open_files(desk.runtime.pid).values())

    desk.launch("reader", READERS)
    bridge.say("import", output=level, flowing=True, clock_offset_ns=-5, round_trip_ns=9, bytes=100)
    network = wait_link("wired")["network"]
    assert network.pop("uncounted_gaps") == 0
    assert network == {"clock_offset_ns": -5, "round_trip_ns": 9, "bytes": 100, "lost": 0, "frames": False}
    bridge.say("import", output=level, flowing=True, failed=True)
    assert "garage/porch/meter failed" in wait_link("error")["error_reason"]

    for harm in lambda it: os.kill(it.pid, signal.SIGKILL), lambda it: it.peer.sendall(b"\xff" * 64):
        harm(bridge)
        bridge = next_bridge()
        assert ops(bridge.until("catalog")) == ["output", "add_reader", "add_reader", "output", "add_reader"]
    bridge.say("import", output=level, flowing=False, code="not_exposed", reason="it is not exposed", bytes=20)
    link = wait_link("awaiting_remote", "not_exposed")
    assert (link["awaiting_remote_reason"], link["network"]["bytes"]) == ("it is not exposed", 120)
    bridge.say("server", connected=False, code="no_server", reason="no answer")
    assert wait_link("awaiting_remote", "no_server")["awaiting_remote_reason"] == "no answer"
    bridge.say("server", connected=False, code="no_bridge", reason="no answer")
    assert (
        "the server nats://127.0.0.1:1: no answer"
        in wait_link("awaiting_remote", "no_bridge")["awaiting_remote_reason"]
    )

    twice = READERS.replace("garage/porch/meter/other", "porch/meter/level").replace("garage", "office")
    assert "connected twice" in desk.run_to_end("twice", twice, status=1).stderr

    file.write_text("{")
    wait_for(lambda: rings() == 2, "one ring for each output")
    assert str(file) in ask(desk, "rejoin")["reason"]
    assert not is_alive(bridge.pid)
    assert str(file) in wait_link("awaiting_remote", "not_joined")["awaiting_remote_reason"]
    assert rings() == 2, "the links' counts run on, so their rings stay"
    assert (file.read_text(), desk.graph("reader")["machine"]) == ("{", "desk")
    assert "sesame" not in desk.runtime.transcript.read_text()
