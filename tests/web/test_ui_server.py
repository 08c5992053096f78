"""The server of `tatolab ui`: who may ask, what it answers, and that looking costs the streams nothing."""

import contextlib
import io
import re
import signal
import socket
import subprocess

import numpy
import pytest
from PIL import Image

from support.desk import (
    BUILD,
    PATIENCE,
    REPOSITORY,
    TATOLAB,
    Desk,
    is_asleep,
    open_files,
    parse,
    status_of,
    wait_at_rest,
    wait_for,
    wakeups_during,
)
from support.ui import Ui, first, lines

NODES = """
@node(interval_ms=20)
class Painter:
    "Sends frames once, so that they are old when they are asked for. Frame and mask are red and green by quarters."

    @node.output()
    def video(self): ...

    @node.output()
    def nested(self): ...

    @node.output()
    def plain(self): ...

    @node.output()
    def unread(self): ...

    def paint(self, ctx, width, height):
        frame = ctx.new_frame(width, height)
        rows = [b"".join(bytes([red, green, 7, 255]) * (width // 2) for red in (0, 200)) for green in (0, 100)]
        with frame.cpu() as pixels:
            memoryview(pixels).cast("B")[:] = b"".join(row * (height // 2) for row in rows)
        return frame

    def start(self, ctx):
        frame, mask = self.paint(ctx, 1280, 360), self.paint(ctx, 4, 2)
        ctx.outputs.write("video", {"mask": mask.surface_id} | frame.to_bag())
        ctx.outputs.write("nested", {"eyes": [{"left": mask.surface_id}]})
        print("<b>painted</b>")

    def process(self, ctx):
        ctx.outputs.write("unread", {})
        ctx.outputs.write("plain", {"list": [0] * (30_000 if os.path.exists("huge") else 1)})
"""
WIRING = """
    painter, drain = b.add(Painter), b.add(Drain)
    for port in "video", "nested", "plain":
        b.connect(painter.output(port), drain.input("inp"))
    b.connect(b.remote_output("absent/camera/video"), drain.input("inp"))
"""
TICKING = "b.connect(b.add(Ticker).output('out'), b.add(Drain).input('inp'))"
AGAIN = "@node(interval_ms=5)\nclass Ticker(Ticker):\n    def start(self, ctx): print('again')"
WORDY = """
@node(interval_ms=20)
class Ticker(Ticker):
    def process(self, ctx):
        ctx.outputs.write("out", {"words": "x" * 200_000})
"""
FICKLE = """
@node(interval_ms=20)
class Fickle:
    calls = 0

    def process(self, ctx):
        self.calls += 1
        self.brief() if self.calls == 2 else self.usual()

    def usual(self):
        raise ValueError(f"call {self.calls}")

    def brief(self):
        raise ValueError("in brief")
"""
DATA = ["/api/state", "/api/findings", "/api/thumbnail", "/api/frame", "/api/bags", "/api/logs", "/metrics"]


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    with contextlib.closing(Desk(tmp_path_factory.mktemp("ui").resolve())) as desk:
        desk.start_runtime()
        desk.launch("art", WIRING, NODES)
        desk.wait_logged("art", "painted")
        server = Ui(desk, "--allow-host", "box.test")
        server.desk = desk
        yield server
        end(server, signal.SIGTERM)


def end(ui, number):
    ui.process.send_signal(number)
    assert ui.process.wait(PATIENCE) == 0
    assert ui.process.transcript.read_text() == ""


def image(response):
    assert (response.status, response.headers["Content-Type"]) == (200, "image/png"), response.body
    return numpy.asarray(Image.open(io.BytesIO(response.body)))


def quarters(width, height):
    corners = numpy.array([[[red, green, 7, 255] for red in (0, 200)] for green in (0, 100)])
    return corners.repeat(height // 2, 0).repeat(width // 2, 1)


def wait_idle(ui):
    wait_for(lambda: status_of(ui.process.pid)["Threads"] == "2" and is_asleep(ui.process.pid), "an idle server")


def test_the_page_is_in_a_program_of_its_own(ui):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{25}", ui.url)
    types = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    for file in (REPOSITORY / "src/web/page").iterdir():
        response = ui.get("/" + file.name.replace("index.html", ""), {"Authorization": None})
        assert (response.body, response.headers.get_content_type()) == (file.read_bytes(), types[file.suffix])
    for program, has_it in (TATOLAB, False), (BUILD / "python/tatolab/libexec/tatolab-ui", True):
        assert ("microhttpd" in subprocess.check_output(["ldd", program], text=True)) == has_it


def test_data_needs_the_token(ui):
    for path in DATA:
        for wrong in None, "Bearer ", f"Bearer {ui.token[:-1]}", f"Bearer {ui.token}x", ui.token:
            response = ui.get(path, {"Authorization": wrong}, token="x" * 600)
            assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert ui.get("/api/state", {"Authorization": None}, token=ui.token).status == 200


def test_a_foreign_host_or_origin_is_refused(ui):
    for host in "localhost:1234", "LOCALHOST", "127.0.0.1:9", "[::1]:80", "box.test:443":
        assert ui.get("/api/state", {"Host": host, "Origin": f"http://{host}"}).status == 200
    hosts = "other.test", "localhost.other.test", "127.0.0.1.other.test:80", "localhost:80@other.test", "box.test.x"
    origins = "null", "http://other.test", "http://127.0.0.1:1", f"{ui.origin}.other.test"
    for headers in [{"Host": host} for host in hosts] + [{"Origin": origin} for origin in origins]:
        for path in "/", "/api/state":
            response = ui.get(path, headers)
            assert response.status == 403
            assert next(iter(headers)) in parse(response.body)["error"]


def test_every_answer_has_the_security_headers(ui):
    for status, response in (200, ui.get("/")), (404, ui.get("/../stream.py")), (405, ui.get("/", method="POST")):
        assert response.status == status
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        names = "X-Content-Type-Options", "Referrer-Policy", "Cache-Control", "Set-Cookie"
        assert [response.headers[name] for name in names] == ["nosniff", "no-referrer", "no-store", None]


def test_head_is_for_the_routes_that_end(ui):
    for path in "/", "/metrics", "/api/state":
        response = ui.get(path, method="HEAD")
        assert (response.status, int(response.headers["Content-Length"]) > 0) == (200, True)
    assert ui.get("/metrics", {"Authorization": None}, "HEAD").status == 401
    for path in "/api/bags", "/api/logs":
        response = ui.get(path, method="HEAD")
        assert (response.status, response.headers["Allow"]) == (405, "GET")


def test_state_and_findings_are_the_commands(ui):
    state, listed = ui.ask("/api/state"), ui.desk.ask("streams", "--json")
    assert (state["machine"], state["runtime"], state["streams"]) == ("desk", listed["runtime"], listed["streams"])
    (graph,) = state["graphs"]
    assert [link["id"] for link in graph["links"]] == [link["id"] for link in ui.desk.graph("art")["links"]]
    assert {port["name"] for port in graph["nodes"][0]["ports"]["outputs"] if port.get("video")} == {"video", "nested"}
    findings = ui.ask("/api/findings")["findings"]
    assert [(each["stream"], each["node"]) for each in findings if each["code"] == "awaiting_remote"] == [
        ("art", "drain")
    ]


def test_images_are_small_or_exact(ui):
    small, exact = (ui.get(path, channel="art/painter/video") for path in ("/api/thumbnail", "/api/frame"))
    assert numpy.array_equal(image(small), quarters(320, 90))
    assert numpy.array_equal(image(exact), quarters(1280, 360))
    assert (small.headers["X-Frame-Width"], small.headers["X-Frame-Height"]) == ("1280", "360")
    assert re.fullmatch(r"\d+#\d+", exact.headers["X-Surface-Id"])
    assert numpy.array_equal(image(ui.get("/api/thumbnail", channel="art/painter/nested")), quarters(4, 2))
    assert ui.get("/api/thumbnail", channel="art/painter/plain").status == 204


def test_refusals_say_why_and_nothing_is_attached_or_read(ui):
    for path in "/api/thumbnail", "/api/frame", "/api/bags":
        error = ui.ask(path, 400, channel="art/painter/unread", attach=int(path != "/api/bags"))["error"]
        assert "nothing reads it" in error
        assert "--attach" not in error
        assert "video" in ui.ask(path, 400, channel="art/painter/vidoe")["error"]
        assert "channel" in ui.ask(path, 400)["error"]
        assert "UTF-8" in ui.ask(path, 400, channel=b"\xff")["error"]
    assert ui.desk.nodes("art")["painter"]["metrics"]["sent_bags_by_output_port"]["unread"] == 0

    log = next(ui.desk.folder.glob("art/.streamlib/logs/*.jsonl"))
    assert "stream" in ui.ask("/api/logs", 400, name=log)["error"]
    for stream in log, "..", "/":
        assert "found no log" in ui.ask("/api/logs", 400, stream=stream)["error"]
    for name, words in ("level", "warn"), ("since", "10m"), ("count", "number"), ("processor", "painter"):
        assert words in ui.ask("/api/logs", 400, stream="art", **{name: "nonsense"})["error"]


def test_logs_take_the_filters(ui):
    with ui.open("/api/logs", stream="art", level="", processor="painter", intercepted_only=1, since="1h") as response:
        assert next(lines(response)) == ui.desk.wait_logged("art", "<b>painted</b>")


def test_a_bag_too_large_for_a_page_is_counted(ui):
    with ui.open("/api/bags", channel="art/painter/plain") as response:
        items = lines(response)
        assert first(items, "bag") == {"list": [0]}
        (huge := ui.desk.folder / "art/huge").touch()
        assert "too large" in first(items, "note")
        assert first(items, "skipped") >= 1
        huge.unlink()
        assert first(items, "bag") == {"list": [0]}


def test_stalled_clients_keep_no_one_out_and_leave_nothing_behind(ui):
    wait_idle(ui)
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            assert stack.enter_context(ui.open("/api/bags", channel="art/painter/video")).status == 200
        assert "limit" in ui.ask("/api/bags", 503, channel="art/painter/video")["error"]
        silent = [stack.enter_context(socket.create_connection((ui.host, ui.port), PATIENCE)) for _ in range(80)]
        assert silent[0].recv(1) == b""
        assert ui.get("/api/state").status == ui.get("/metrics").status == 200
    wait_idle(ui)
    wait_for(lambda: sum("socket:" in file for file in open_files(ui.process.pid).values()) == 1, "the last close")
    wait_at_rest(ui.process.pid)
    assert wakeups_during(0.3, ui.process.pid) == 0


def test_polled_feeds_have_the_limit_of_their_own_route(ui):
    ui = Ui(ui.desk)  # the thread that closes polled feeds stays, and the other tests count threads
    hold = {"channel": "art/painter/video", "polled": 1}
    feeds = [ui.ask("/api/hold", **hold)["feed"] for _ in range(16)]
    assert "limit" in ui.ask("/api/hold", 503, **hold)["error"]
    feeds.append(ui.ask("/api/logs", stream="art", polled=1)["feed"])
    ui.get("/api/feed", id=feeds.pop(0), end=1)
    feeds.append(ui.ask("/api/hold", **hold)["feed"])
    for feed in feeds:
        assert ui.get("/api/feed", id=feed, end=1).status == 204
    end(ui, signal.SIGTERM)


def test_the_traceback_is_that_of_the_last_exception(ui):
    stream = ui.desk.launch("fickle", "b.add(Fickle)", FICKLE)
    ui.desk.wait_logged("fickle", "in brief")
    ui.desk.wait_metric("fickle", "fickle", "process_errors", lambda errors: errors > 3)
    assert "in usual" in ui.ask("/api/traceback", stream="fickle", node="fickle")["traceback"]
    stream.terminate()
    stream.wait(PATIENCE)


def test_a_client_that_stops_reading_stops_its_feed_and_not_the_stream(ui):
    stream = ui.desk.launch("wordy", TICKING, WORDY)
    pid = ui.process.pid
    with ui.open("/api/bags", channel="wordy/ticker/out") as response:
        assert "words" in first(lines(response), "bag")
        # It stalls once the socket is full. Until then it wakes 20 times a second, so it is never this still.
        wait_for(lambda: is_asleep(pid) and wakeups_during(0.3, pid) == 0 and is_asleep(pid), "the stall")
        ui.desk.wait_flowing("wordy", "drain")
        assert ui.get("/metrics").status == 200
    wait_idle(ui)
    stream.terminate()
    stream.wait(PATIENCE)


def test_a_flood_is_thinned_and_the_counts_add_up(ui):
    stream = ui.desk.launch("fast", TICKING, "@node(interval_ms=1)\nclass Ticker(Ticker): ...")
    with ui.open("/api/bags", channel="fast/ticker/out") as response:
        items = lines(response)
        expected, gaps = first(items, "bag")["i"] + 1, 0
        while gaps < 4:
            item = next(items)
            assert "skipped" in item or item["bag"]["i"] == expected
            expected += item.get("skipped", 1)
            gaps += "skipped" in item
    stream.terminate()
    stream.wait(PATIENCE)


def test_it_starts_no_runtime_follows_a_restart_and_ends_with_clients_attached(bare_desk):
    ui = Ui(bare_desk)
    state = ui.ask("/api/state")
    assert (state["machine"], state["runtime"], state["streams"], state["graphs"]) == ("desk", None, [], [])
    assert "no runtime" in ui.ask("/api/bags", 400, channel="tick/ticker/out")["error"]
    assert not bare_desk.runtime_pid()

    bare_desk.start_runtime()
    stream = bare_desk.launch("tick", TICKING)
    with ui.open("/api/bags", channel="tick/ticker/out") as bags, ui.open("/api/logs", stream="tick") as log:
        items = lines(bags)
        assert "i" in first(items, "bag")
        bare_desk.runtime.terminate()
        for process in bare_desk.runtime, stream:
            process.wait(PATIENCE)
        bare_desk.start_runtime()
        bare_desk.launch("tick", TICKING, AGAIN)
        assert any("is back" in item.get("note", "") for item in items)
        assert "i" in first(items, "bag")
        assert any(record.get("message") == "again" for record in lines(log))
        assert ui.ask("/api/state")["runtime"]["pid"] == bare_desk.runtime.pid
        with socket.create_connection((ui.host, ui.port)):
            end(ui, signal.SIGINT)


def test_a_token_file_and_bad_flags(bare_desk):
    token, file = "a+b/c=&0123456789", bare_desk.folder / "token"
    file.write_bytes(f"\ufeff{token}\r\n".encode())
    file.chmod(0o644)
    ui = Ui(bare_desk, "--token-file", file, "--host", "127.0.0.2")
    assert (ui.host, ui.token) == ("127.0.0.2", token)
    assert ui.get("/api/state?" + ui.url.partition("?")[2], {"Authorization": None}).status == 200
    said = ui.process.transcript.read_text()
    assert "other users can read" in said
    assert token not in said
    assert "plain HTTP" not in said

    assert "in use" in bare_desk.refusal("ui", "--host", ui.host, "--port", ui.port)
    assert "no scheme or port" in bare_desk.refusal("ui", "--port", 0, "--allow-host", "box.test:80")
    for text, words in ("\n", "empty"), ("opensesame", "16 to 512"), ("opensesame\nopensesame", "one line"):
        file.write_text(text)
        error = bare_desk.refusal("ui", "--port", 0, "--token-file", file)
        assert words in error
        assert "opensesame" not in error
