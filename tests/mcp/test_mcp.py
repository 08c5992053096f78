"""`mcp`: every tool through the official clients, and the protocol and the answers' sizes line by line."""

import base64
import io
import itertools
import json
import select
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from PIL import Image

from support.desk import REPOSITORY, TATOLAB, Desk, parse, wait_for

LOOKING = {"list_streams", "diagnose", "graph", "top", "history", "trace", "tap", "logs", "exchange"}
CONTROLLING = {"run_stream", "stop_stream", "start_stream", "remove_stream", "expose_port", "set_config", "send_bag"}
VERSION, CAPABILITIES = "io.modelcontextprotocol/protocolVersion", "io.modelcontextprotocol/clientCapabilities"
META = {VERSION: "2026-07-28", CAPABILITIES: {}}

NODES = """
@node(interval_ms=30)
class Everything:
    @node.output()
    def small(self): ...
    @node.output()
    def large(self): ...
    @node.output()
    def wordy(self): ...
    @node.output()
    def quiet(self): ...
    @node.output()
    def unread(self): ...
    @node.output()
    def sound(self): ...

    def __init__(self, config): ...

    def setup(self, ctx):
        self.frames = {}
        for port, size in ("small", (32, 24)), ("large", (3840, 2160)):
            self.frames[port] = ctx.new_frame(*size)
            with self.frames[port].cpu() as pixels:
                pixels[:] = pattern(0, *size)
        for i in range(80):  # more than an answer holds, and less than the socket to a runtime that is held up
            log.info(f"record {i}", padding="x" * 300)
        log.warn("start " + "é" * 10000 + " end")
        print("noise \\x1b[2J\\0", flush=True)

    def process(self, ctx):
        for port, frame in self.frames.items():
            ctx.outputs.write(port, frame)
        ctx.outputs.write("sound", {"samples": bytes(8)})
        ctx.outputs.write("wordy", {"i": 2**64 - 1, "text": "x" * 50000, "list": list(range(2000))})
"""
WIRING = """
    source, drain = b.add(Everything, name="it", config={"long": "y" * 40000}), b.add(Drain)
    for port in "small", "large", "wordy", "quiet", "sound":
        b.connect(source.output(port), drain.input("inp"))
"""


class Server:
    def __init__(self, desk, *flags, version="2025-06-18"):
        self.process = desk.background("mcp", *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = b""
        self.ids = itertools.count(1)
        if version:
            self.hello = self.ask("initialize", protocolVersion=version, capabilities={})["result"]

    def request(self, method, **params):
        return {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}

    def send(self, message):
        self.process.stdin.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")

    def read(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], 40)[0], "no reply in 40 s"
            more = self.process.stdout.read(65536)
            assert more, "the server has ended"
            self.unread += more
        self.line, _, self.unread = self.unread.partition(b"\n")
        return parse(self.line)

    def ask(self, method, **params):
        self.send(request := self.request(method, **params))
        reply = self.read()
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", request["id"])
        return reply

    def call(self, tool, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)["result"]

    def value(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert len(result["content"][-1]["text"].encode()) < 33000
        return value_of(result)

    def refusal(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"] is True
        return result["content"][0]["text"]


def value_of(result):
    *images, text = result["content"]
    assert not result["isError"], text
    assert result.get("structuredContent") == (None if images else parse(text["text"]))
    return parse(text["text"])


def pixels_of(block):
    assert (block["type"], block["mimeType"]) == ("image", "image/png")
    return numpy.asarray(Image.open(io.BytesIO(base64.b64decode(block["data"]))))


def pattern(width, height):
    return numpy.random.default_rng(0).integers(0, 256, (height, width, 4), dtype=numpy.uint8)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("mcp").resolve())
    try:
        desk.launch("busy", WIRING, NODES)
        desk.wait_logged("busy", "noise")
        yield desk
    finally:
        desk.close()


@pytest.mark.parametrize(("folder", "version"), [(None, "2026-07-28"), ("mcp-1", "2025-11-25")])
def test_the_official_client_calls_every_tool(bare_desk, folder, version):
    wiring = """
        source = b.add(TestPatternSource, name="bars", config={"width": 64, "height": 48})
        b.connect(source.output("video"), b.add(DisplayWindow).input("video"))
        b.add(Drain)
    """
    project = bare_desk.write_project("porch", wiring)
    porch, channel = {"stream": "porch"}, {"channel": "porch/bars/video"}
    calls = {
        "run_stream": {"dir": str(project), "set": ["bars.width=32"]},
        "expose_port": porch | {"node": "bars", "port": "video", "public": True},
        "graph": porch,
        "tap": channel | {"count": 2, "window": 20},
        "exchange": channel | {"count": 2},
        "logs": porch,
        "diagnose": porch,
        "top": porch,
        "history": porch,
        "trace": channel | {"count": 2, "window": 20},
        "set_config": porch | {"settings": ["bars.pattern=motion"]},
        "send_bag": {"address": "porch/drain/inp", "json": '{"i": 1}'},
        "stop_stream": porch,
        "list_streams": {},
        "start_stream": porch,
        "remove_stream": porch,
    }
    env = {"OTEL_SDK_DISABLED": "true"}  # the client's own, so that no sanitizer slows its imports
    if folder:
        env["PYTHONPATH"] = str(Path(sys.prefix, folder))
    command = [sys.executable, REPOSITORY / "tests/support/mcp_client.py", TATOLAB]
    job = json.dumps([bare_desk.env, list(calls.items())]).encode()
    seen = parse(subprocess.run(command, env=env, input=job, stdout=subprocess.PIPE, timeout=120, check=True).stdout)

    assert seen["version"] == version, "`./x test` installs both clients"
    assert {tool["name"] for tool in seen["tools"]} == set(calls) == LOOKING | CONTROLLING
    assert {tool["name"] for tool in seen["tools"] if tool["annotations"]["readOnlyHint"]} == LOOKING
    got = dict(zip(calls, map(value_of, seen["results"]), strict=True))
    assert got["graph"]["exposed"] == [{"node": "bars", "port": "video", "level": "public"}]
    assert [entry["bag"]["width"] for entry in got["tap"]["bags"]] == [32, 32]
    assert [pixels_of(block).shape for block in seen["results"][4]["content"][:-1]] == [(48, 32, 4)] * 2
    assert {record["stream"] for record in got["logs"]["records"]} == {"porch"}
    assert "no_display" in [finding["code"] for finding in got["diagnose"]["findings"]]
    assert [trace["hops"][0]["node"] for trace in got["trace"]["traces"]] == ["bars"] * 2
    assert len(got["top"]["streams"][0]["nodes"]) == len(got["history"]["nodes"]) == 3
    assert [row["state"] for row in got["list_streams"]["streams"]] == ["stopped"]
    assert [got[tool]["stream"] for tool in ("run_stream", "start_stream", "remove_stream")] == ["porch"] * 3
    assert (got["set_config"]["changed"], got["send_bag"]) == ({"bars": "live"}, {"sent": 1, "dropped": 0})
    assert bare_desk.streams() == {}


def test_both_generations_agree_on_a_version(bare_desk):
    server = Server(bare_desk, version=None)
    assert server.ask("ping")["result"] == {}
    assert server.ask("tools/list")["error"]["code"] == -32602
    assert server.ask("tools/list", _meta={VERSION: "2026-07-28"})["error"]["code"] == -32602
    error = server.ask("server/discover", _meta=META | {VERSION: "2031-01-01"})["error"]
    assert (error["code"], error["data"]) == (-32022, {"supported": ["2026-07-28"], "requested": "2031-01-01"})
    for method in "server/discover", "tools/list":
        result = server.ask(method, _meta=META)["result"]
        assert (result["resultType"], result["cacheScope"]) == ("complete", "private") and result["ttlMs"] > 0
    for version in "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25":
        assert server.ask("initialize", protocolVersion=version)["result"]["protocolVersion"] == version
    assert server.ask("initialize", protocolVersion="1999")["result"]["protocolVersion"] == "2025-11-25"
    assert "resultType" not in server.ask("tools/list")["result"]


def test_bad_messages_get_errors_and_the_server_goes_on(bare_desk):
    server = Server(bare_desk)
    for line, code in [
        (b"{", -32700),
        (b'"\xff\0"', -32700),
        (b"[" * 50000, -32700),
        (b"7", -32600),
        (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', -32600),
        (b'{"id": 1, "method": "ping"}', -32600),
        (json.dumps([server.request("ping")]).encode(), -32600),
        (server.request("ping", pad="x" * 3_000_000), -32600),
        (server.request("ping\0"), -32601),
        (server.request("ping") | {"params": 3}, -32602),
        (server.request("tools/call", name="grpah"), -32602),
        (server.request("tools/call", name="graph\0s"), -32602),
        (server.request("tools/call", name="graph", arguments=[]), -32602),
    ]:
        server.send(line)
        assert server.read()["error"]["code"] == code
    for unanswered in b" \r", {"jsonrpc": "2.0", "method": "nope"}, {"jsonrpc": "2.0", "id": 1, "result": {}}:
        server.send(unanswered)
    assert server.ask("ping")["result"] == {}


def test_a_batch_gets_one_reply(bare_desk):
    server = Server(bare_desk, version="2025-03-26")
    note = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    server.send([note])
    server.send([server.request("tools/call", name="list_streams"), note, server.request("ping"), 7])
    replies = {reply["id"]: reply for reply in server.read()}
    assert value_of(replies.pop(2)["result"])["streams"] == [] and replies.pop(3)["result"] == {}
    assert [reply["error"]["code"] for reply in replies.values()] == [-32600]
    server.send([])
    assert server.read()["error"]["code"] == -32600


def test_with_no_runtime_each_tool_answers_and_none_launches_one(bare_desk):
    server = Server(bare_desk)
    tools = server.ask("tools/list")["result"]["tools"]
    assert {tool["name"] for tool in tools} == LOOKING
    assert not any(word in json.dumps(tools) for word in ('"attach"', '"follow"', '"out"', "--"))
    assert "--control" in server.ask("tools/call", name="stop_stream", arguments={"stream": "a"})["error"]["message"]
    assert server.value("list_streams")["runtime"] is None
    for tool in LOOKING - {"list_streams"}:
        arguments = {"channel": "a/b/c"} if tool in ("tap", "trace", "exchange") else {"stream": "a"}
        assert "no runtime" in server.refusal(tool, **arguments)
    server.send(server.request("tools/call", name="list_streams"))
    server.process.stdin.close()
    assert value_of(server.read()["result"])["runtime"] is None
    assert server.process.wait(20) == 0 and server.process.stdout.read() == b""


MEASURES = """
import numpy

@node(interval_ms=30)
class Measures:
    @node.output()
    def audio(self): ...
    @node.output()
    def cloud(self): ...

    def process(self, ctx):
        samples = numpy.array([0.5, -0.5, 1, -1] * 100, numpy.float32)
        about = {"sample_rate": 8000, "channels": 1, "sample_count": 400, "dtype": "f32"}
        ctx.outputs.write("audio", about | {"samples": samples.tobytes()})
        points = ctx.new_array(4, numpy.float32)
        points[:] = -2, 6, numpy.nan, numpy.inf
        ctx.outputs.write("cloud", {"scan": {"points": points}, "ids": numpy.arange(3, dtype=">u2")})
"""


def test_audio_and_arrays_are_summarised_and_history_is_cut_to_steps(desk):
    wiring = """
        source, drain = b.add(Measures), b.add(Drain)
        for port in "audio", "cloud":
            b.connect(source.output(port), drain.input("inp"))
    """
    desk.launch("lab", wiring, MEASURES)
    server = Server(desk)
    audio = {"peak": 1, "rms": pytest.approx(0.625**0.5), "clipped_share": 0.5, "nans": 0, "seconds": 0.05}
    arrays = {
        "scan.points": {"min": -2, "max": 6, "mean": 2, "nans": 1, "infinities": 1},
        "ids": {"min": 0, "max": 2, "mean": 1, "nans": 0, "infinities": 0},
    }
    for port, summary in ("audio", {"audio": audio}), ("cloud", {"arrays": arrays}):
        (entry,) = server.value("tap", channel=f"lab/measures/{port}", count=1, window=20)["bags"]
        assert entry["summary"] == summary and "base64" not in json.dumps(entry)
        (entry,) = server.value("exchange", channel=f"lab/measures/{port}")["summaries"]
        assert entry == summary | {"timestamp_ns": entry["timestamp_ns"]}
    desk.wait_metric("lab", "measures", "process_calls", lambda calls: calls > 70)
    history = server.value("history", stream="lab", node="measures")
    (node,) = history["nodes"]
    assert 0 < len(node["calls"]) <= 20 and max(node["calls"]) > 0 and "errors" not in node
    assert len(history["links"]) == 2
    assert "no node named" in server.refusal("history", stream="lab", node="absent")


def test_errors_speak_of_tools_and_arguments(busy):
    server, controller = Server(busy), Server(busy, "--control")
    quiet = server.value("logs", stream="busy", level="error")
    assert quiet["records"] == [] and "`since`" in quiet["hints"][0]
    assert "count takes a whole number" in server.refusal("tap", channel="busy/it/small", count=0)
    assert "channel is missing" in server.refusal("tap")
    assert "no argument named attach" in server.refusal("tap", channel="busy/it/unread", attach=True)
    assert "no argument named out" in server.refusal("exchange", channel="busy/it/small", out="frames")
    assert "either a `surface_id` or `channel`" in server.refusal("exchange")
    assert "name it with `field`" in server.refusal("exchange", channel="busy/it/wordy")
    assert "no frame, array or valid audio" in server.refusal("exchange", channel="busy/it/sound")
    assert "fresh ID from tap(), or use `channel`" in server.refusal("exchange", surface_id="16000#1")
    assert "`attach`, once the user has" in server.refusal("tap", channel="busy/it/unread")
    assert "list_streams shows" in server.refusal("graph", stream="nope")
    assert "Its nodes: it, drain" in server.refusal("graph", stream="busy", node="its")
    assert controller.value("tap", channel="busy/it/unread", attach=True, window=0.01)["received"] == 0
    assert "`tatolab new DIR` (in a shell)" in controller.refusal("run_stream")
    assert "set takes" in controller.refusal("run_stream", dir="busy", set=["it.long=a\0b"])
    assert "with `dir`, or one of these" in controller.refusal("run_stream", dir="busy", file="no.py")
    assert "Choose another with `name`" in controller.refusal("run_stream", dir="busy")


def test_answers_are_small_and_say_what_is_missing(busy):
    server = Server(busy)
    tapped = server.value("tap", channel="busy/it/wordy", count=20.0, window=1000)
    bag = tapped["bags"][0]["bag"]
    assert bag["i"] == 2**64 - 1 and "more bytes" in bag["text"] and "more items" in bag["list"][-1]
    assert f"last {20 - len(tapped['bags'])} bags" in str(tapped["hints"]) and "lowered to 20" in str(tapped["hints"])

    logs = server.value("logs", stream="busy", source="python", count=100000)
    messages = [record["message"] for record in logs["records"]]
    assert "record 79" in messages and "record 0" not in messages and "left out" in str(logs["hints"])
    assert any(text.startswith("start é") and text.endswith("é end") and "more bytes" in text for text in messages)
    (printed,) = (logs := server.value("logs", stream="busy", intercepted_only=True))["records"]
    assert printed["message"].startswith("noise \x1b[2J") and "hints" not in logs

    assert "more bytes" in server.value("graph")["streams"][0]["nodes"][0]["config"]["long"]
    part = server.value("graph", stream="busy", node="Drain")
    assert ([node["name"] for node in part["nodes"]], len(part["links"])) == (["drain"], 5) and "hints" not in part


def test_a_large_graph_becomes_an_outline(desk):
    nodes = """
        def port(kind, name, **options):
            return kind(name, **options)(lambda self: None)

        ports = {f"o{i}": port(node.output, f"o{i}") for i in range(16)}
        ports |= {f"i{i}": port(node.input, f"i{i}", delivery_profile="newest") for i in range(16)}
        Wide = node(type("Wide", (), ports | {"process": lambda self, ctx: None, "__module__": __name__}))
    """
    wiring = """
        left, right = b.add(Wide), b.add(Wide)
        for i in range(128):
            b.connect(left.output(f"o{i % 16}"), right.input(f"i{i // 16}"))
    """
    desk.launch("wide", wiring, nodes)
    graph = Server(desk).value("graph", stream="wide")
    assert (len(graph["nodes"]), len(graph["links"])) == (2, 128) and "`node`" in graph["hints"][0]
    assert graph["nodes"][0] == {"name": "wide", "type": "stream:Wide", "components": {"state": "Running"}}


def test_frames_are_exact_or_scaled_to_fit(busy):
    server = Server(busy)
    before = set(busy.folder.iterdir())
    surface_id = server.value("tap", channel="busy/it/small", count=1, window=20)["bags"][0]["bag"]["surface_id"]
    result = server.call("exchange", surface_id=surface_id, count=1)
    assert (pixels_of(result["content"][0]) == pattern(32, 24)).all() and value_of(result)["frames"][0]["exact"]

    result = server.call("exchange", channel="busy/it/large", count=2)
    assert len(server.line) < 1_000_000 and len(result["content"]) == 3
    for block, frame in zip(result["content"], value_of(result)["frames"], strict=False):
        height, width, _ = (pixels := pixels_of(block)).shape
        assert (frame["width"], frame["height"], frame["exact"], frame["shown_width"]) == (3840, 2160, False, width)
        assert 300 < width <= 1568 and abs(width * 9 / 16 - height) <= 1
        assert abs(pixels.mean() - 127.5) < 1 and pixels.std() < 20  # averaged, not sampled
    assert set(busy.folder.iterdir()) == before


def test_calls_run_side_by_side_and_can_be_cancelled(busy):
    server = Server(busy)

    def threads():
        return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

    idle = threads()
    slow = {"name": "tap", "arguments": {"channel": "busy/it/quiet", "window": 20}}
    requests = [server.request("tools/call", **slow) for _ in range(64)]
    for request in requests:
        server.send(request)
    assert "64 calls are under way" in server.refusal("list_streams")
    wait_for(lambda: threads() == idle + 8, "eight calls")
    for request in requests[1:]:
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request["id"]}})
    wait_for(lambda: threads() == idle + 1, "the cancellations", 15)
    assert server.value("list_streams")["streams"][0]["name"] == "busy"
    server.process.stdin.close()
    assert server.process.wait(15) == 0
    assert {parse(line)["id"] for line in server.process.stdout.readlines()} <= {requests[0]["id"]}
