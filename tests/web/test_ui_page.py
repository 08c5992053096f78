"""The inspector's page, in Chromium, on live streams. Most tests share a tab, since to load one is what costs."""

import contextlib
import itertools
import json
import re
import signal

import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import chromium
from support.desk import REPOSITORY, Desk, wait_for
from support.ui import Ui

# A request may be on its way when its stream ends.
WHILE_STREAMS_END = "400 (Bad Request)", "503 (Service Unavailable)", "net::ERR_INCOMPLETE_CHUNKED_ENCODING"
MARKUP = "<img src=x onerror=alert(1)>"
NODES = f"""
@node(interval_ms=100)
class Camera:
    @node.output()
    def out(self): ...

    @node.output()
    def left(self): ...

    @node.output()
    def right(self): ...

    @node.output()
    def report(self): ...

    @node.output()
    def spare(self): ...

    def setup(self, ctx):
        self.index, self.pixels = 0, bytes(i % 251 for i in range(24 * 32 * 4))
        log.warn({MARKUP!r}, note={MARKUP!r})
        print("printed")
        for line in range(40):
            log.debug(f"line {{line}}")

    def process(self, ctx):
        frame = ctx.new_frame(32, 24)
        with frame.cpu() as pixels:
            pixels.data.cast("B")[:] = self.pixels
        for port in "out", "left", "right":
            ctx.outputs.write(port, frame)
        ctx.outputs.write("report", dict(width=32, i=self.index, box=dict(at=[1, 42.5]), id=2**62 + 1, text={MARKUP!r}))
        ctx.outputs.write("spare", dict(spare=self.index))
        self.index += 1
        if os.path.exists("speak"):
            os.remove("speak")
            log.info("spoken")

@node
class Deaf(Drain):
    def process(self, ctx):
        pass

@node
class Film(Camera):
    def setup(self, ctx):
        raise FileNotFoundError("missing.mp4")
"""
PORCH = """
camera, drain = b.add(Camera), b.add(Drain)
for port in "out", "left", "right":
    b.connect(camera.output(port), drain.input("inp"))
b.expose(camera.output("report"))
"""
YARD = """
deaf = b.add(Deaf)
b.connect(b.remote_output("porch/camera/report"), deaf.input("inp"), capacity=1)
b.connect(b.remote_output("shed/camera/out"), deaf.input("inp"))
b.add(Film)
"""
# Notes each request that the page makes, and which are still open. Headless tabs are never hidden, so `hide` says so.
SPY = """
window.requests = [];
window.mostThumbnails = window.mostLiveViews = 0;
const realFetch = fetch;
window.fetch = (url, options) => {
  const request = { url, signal: options.signal, isAnswered: false };
  requests.push(request);
  const open = requests.filter((each) => each.url.includes("thumbnail") && !each.isAnswered && !each.signal.aborted);
  const liveViews = open.filter((each) => each.url.includes("width=")).length; // they use the same route
  mostThumbnails = Math.max(mostThumbnails, open.length - liveViews);
  mostLiveViews = Math.max(mostLiveViews, liveViews);
  return realFetch(url, options).finally(() => (request.isAnswered = true));
};
window.hide = (isHidden) => {
  Object.defineProperty(document, "hidden", { value: isHidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
};
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        browser.context.add_init_script(SPY)
        yield browser


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with contextlib.closing(Desk(tmp_path_factory.mktemp("page").resolve())) as desk:
        desk.start_runtime()
        for name, wiring in ("porch", PORCH), ("yard", YARD):
            desk.call("run", "-d", cwd=desk.write_project(name, wiring, NODES), status=None)
        desk.ui = Ui(desk)
        yield desk


@pytest.fixture(scope="module")
def tab(browser, desk):
    with browser.page(desk.ui.url, width=1200, height=700) as tab:
        expect(tab.locator(".thumbnail")).to_have_count(3)
        yield tab


@pytest.fixture
def page(tab):
    yield tab
    errors, tab.errors[:] = list(tab.errors), []
    assert not errors


def forgive(page, *failures):
    """The browser itself reports each request that fails."""
    page.errors[:] = [error for error in page.errors if not any(words in error for words in failures)]


def card(page, address):
    return page.locator(f'[data-node="{address}"]')


def labelled(page, start):
    return page.locator(f'[aria-label^="{start}"]')


def fact(page, name):
    return page.locator(f'#panel dt:text-is("{name}") + dd')


def places(page):
    return page.evaluate("[...document.querySelectorAll('.card, .label')].map((each) => each.style.cssText)")


def wait_for_polls(page, count):
    polls = "requests.filter(({url}) => url.includes('state')).length"
    goal = page.evaluate(polls) + count
    wait_for(lambda: page.evaluate(polls) >= goal, f"{count} polls")


def test_streams_are_drawn_with_states_figures_and_findings(page):
    expect(card(page, "porch/camera")).to_contain_text("Running")
    expect(card(page, "yard/film")).to_contain_text(re.compile("Error.*missing.mp4.*node_failed"))
    expect(card(page, "yard/deaf").locator(".pin")).to_contain_text(re.compile("slow_reader|awaiting_remote"))
    expect(page.locator(".stub")).to_have_text(re.compile("shed/camera/out.*not running"))
    expect(page.locator("#health")).to_contain_text("1 error")

    flowing = labelled(page, "Link porch/camera/out")
    expect(flowing).to_have_text(re.compile(r"^[1-9][\d.]*/s[\d.]+ [nµm]?s\d+ drops?$"))
    expect(flowing.locator("path")).to_have_attribute("d", re.compile("L"))
    crossing = labelled(page, "Link porch/camera/report → yard/deaf/inp, wired, dropping")
    lefts = [each.bounding_box()["x"] for each in (card(page, "porch/camera"), crossing, card(page, "yard/deaf"))]
    assert lefts == sorted(lefts)
    for _ in range(3):
        page.get_by_role("button", name="Zoom out").click()
    expect(page.locator("#world")).to_have_class("far")
    expect(crossing.get_by_text(re.compile(r"\d drops?$")).last).to_be_visible()
    page.get_by_role("button", name="Fit").click()
    crossing.click()
    expect(fact(page, "Queued")).to_have_text("1 of 1")
    expect(page.locator("#panel .chart", has_text="Dropped").locator("b")).to_have_text(re.compile("^[1-9]"))

    labelled(page, "Node yard/film").click()
    failure = page.locator("#panel .finding", has_text="node_failed")
    expect(failure.locator(".message")).to_contain_text("missing.mp4")
    expect(failure.locator(".advice")).to_contain_text("tatolab")
    expect(page.locator("#log-stream")).to_have_value("yard")
    labelled(page, "Bags of porch/camera/report").click()
    expect(page.locator("#log-stream")).to_have_value("porch")


def test_a_thumbnail_is_live_and_gives_the_exact_frame(page):
    thumbnail = labelled(page, "Watch porch/camera/out")
    expect(thumbnail).to_have_text("out · 32×24")
    assert thumbnail.locator("canvas").evaluate("(c) => c.getContext('2d').getImageData(0, 0, 8, 8).data.some(Boolean)")
    thumbnail.click()
    page.get_by_role("button", name="Pause on an exact frame").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save PNG").click()
    assert re.fullmatch(r"porch-camera-out-\d+-\d+\.png", download.value.suggested_filename)
    with Image.open(download.value.path()) as saved:
        assert (saved.size, saved.tobytes()) == ((32, 24), bytes(i % 251 for i in range(24 * 32 * 4)))
    page.keyboard.press("Escape")
    expect(thumbnail).to_be_focused()
    assert page.evaluate("mostThumbnails") in (1, 2)
    assert page.evaluate("mostLiveViews") == 1


def test_bags_are_text_and_can_be_plotted_and_paused(page):
    labelled(page, "Bags of porch/camera/report").click()
    latest = page.locator(".latest")
    expect(latest).to_contain_text(MARKUP)
    assert json.loads(latest.text_content())["id"] == 2**62 + 1
    expect(labelled(page, "Number to plot")).to_have_value("i")
    expect(page.locator(".bags .quiet").first).to_have_text(re.compile(r"^\d\d:\d\d:\d\d\.\d{3}$"))
    labelled(page, "Number to plot").select_option("box.at[1]")
    expect(page.locator("#panel figcaption")).to_have_text("box.at[1]42.5")
    expect(page.locator("#panel .chart path")).to_have_attribute("d", re.compile("L"))

    page.get_by_role("button", name="Pause").click()
    frozen, tally = latest.text_content(), page.locator(".tally").text_content()
    expect(page.locator(".tally")).not_to_have_text(tally)
    expect(page.locator(".tally")).to_have_text(re.compile(rf"^{tally.split(',')[0]}, [1-9]\d* not shown"))
    assert latest.text_content() == frozen
    page.get_by_role("button", name="Resume").click()
    expect(latest).not_to_have_text(frozen)


def test_an_unread_output_is_attached_only_on_request_and_while_it_is_shown(page, desk):
    def wait_until_read(is_read):
        def look():
            (porch,) = (graph for graph in desk.ui.ask("/api/state")["graphs"] if graph["stream"] == "porch")
            ports = (port for node in porch["nodes"] for port in node["ports"]["outputs"])
            return next(port["read"] for port in ports if port["name"] == "spare") == is_read

        wait_for(look, f"read to be {is_read}")

    labelled(page, "Bags of porch/camera/spare").click()
    expect(page.locator("#panel")).to_contain_text("Nothing reads this output")
    expect(fact(page, "Sent")).to_have_text(re.compile("^0 "))
    page.get_by_role("button", name="Attach", exact=True).click()
    expect(page.locator(".latest")).to_contain_text("spare")
    for is_hidden in True, False:
        page.evaluate("(isHidden) => hide(isHidden)", is_hidden)
        wait_until_read(not is_hidden)
    page.keyboard.press("Escape")
    wait_until_read(False)


def test_the_log_is_text_and_filters_and_holds_still(page, desk):
    rows, words = page.locator("#log-rows"), page.locator(".record .words")
    expect(rows).to_contain_text(f'{MARKUP} note="{MARKUP}"')
    expect(rows).to_contain_text("line 39")
    expect(rows).to_contain_text("printed")
    assert page.locator("#log img, #panel img").count() == 0

    rows.evaluate("(rows) => rows.scrollTo(0, 0)")
    expect(page.locator("#log-follow")).to_be_visible()
    (desk.folder / "porch/speak").touch()
    expect(page.locator("#log-follow")).to_contain_text("new record")
    assert rows.evaluate("(rows) => rows.scrollTop") == 0
    page.locator("#log-follow").click()
    expect(words.filter(has_text="spoken")).to_be_in_viewport()

    def choose(name, value):
        page.locator(f"#log [name={name}]").select_option(value)

    choose("source", "python")
    choose("level", "warn")
    expect(words).to_have_text([re.compile("^<img")])
    choose("level", "")
    page.get_by_label("Prints only").check()
    expect(words).to_have_text(["printed"])
    page.get_by_label("Prints only").uncheck()
    for name, value in ("since", "1h"), ("count", "1"):
        page.locator(f"#log [name={name}]").fill(value)
    page.keyboard.press("Tab")
    expect(words).to_have_text(["spoken"])
    choose("processor", "drain")
    expect(page.locator("#log-status")).to_contain_text("No record")
    assert "since=1h" in page.evaluate("requests.findLast(({url}) => url.includes('logs')).url")
    labelled(page, "Node yard/film").click()
    expect(page.locator("#panel-title")).to_have_text("yard/film")
    expect(page.locator("#log-stream")).to_have_value("porch")


def test_a_hidden_tab_asks_for_nothing(page):
    labelled(page, "Bags of porch/camera/report").click()
    expect(page.locator(".latest")).to_contain_text("box")
    # It does tell the server to end its feeds.
    asked = "requests.filter((r) => !r.url.includes('end=1'))"
    count = page.evaluate(f"hide(true), {asked}.length")
    assert page.evaluate(f"{asked}.filter((r) => !r.signal.aborted && !r.isAnswered).length") == 0
    # Timers fire in order, so every one that the page had set has had its turn before this one.
    assert page.evaluate(f"new Promise((done) => setTimeout(() => done({asked}.length), 1100))") == count
    frozen = page.locator(".latest").text_content()
    page.evaluate("hide(false)")
    expect(page.locator(".latest")).not_to_have_text(frozen)


def test_the_keyboard_reaches_everything_and_polling_leaves_the_focus(page):
    world, first = page.locator("#world"), labelled(page, "Node porch/camera")
    page.locator("#canvas").press("0")
    fitted = world.get_attribute("style")
    for key in "+", "ArrowLeft":
        before = world.get_attribute("style")
        page.keyboard.press(key)
        assert world.get_attribute("style") != before
    page.keyboard.press("0")
    assert world.get_attribute("style") == fitted

    for key in "Tab", "Tab", "Tab", "Enter":  # past the two streams' names
        page.keyboard.press(key)
    expect(page.locator("#panel-title")).to_have_text("porch/camera")
    wait_for_polls(page, 2)
    expect(first).to_be_focused()
    expect(first).to_have_css("outline-style", "solid")
    page.keyboard.press("Escape")
    expect(page.locator("#panel-title")).to_have_text("Overview")

    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(30, 34, 39)")
    page.get_by_role("button", name="Light theme").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_drag_pans_and_selects_nothing(page):
    page.keyboard.press("Escape")
    node = labelled(page, "Node porch/drain")
    node.hover(position={"x": 20, "y": 10})
    before = node.bounding_box()
    page.mouse.down()
    page.mouse.move(before["x"] - 100, before["y"])
    page.mouse.up()
    assert node.bounding_box()["x"] < before["x"] - 100
    expect(page.locator("#panel-title")).to_have_text("Overview")
    page.get_by_role("button", name="Fit").click()


LAY_OUT = """async (shape) => {
  const { places, paths } = (await import("./layout.js")).layOut(shape);
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  const nodes = shape.vertices.map(({ key }) => places.get(key));
  const holds = (box, { x, y }) => x > box.x + 1 && x < box.x + box.width - 1 && y > box.y && y < box.y + box.height;
  const crossed = [...paths].filter(([, d]) => {
    path.setAttribute("d", d);
    const length = path.getTotalLength();
    const points = Array.from({ length: length / 60 }, (_, step) => path.getPointAtLength(step * 60));
    return points.some((point) => nodes.some((node) => holds(node, point)));
  });
  const boxes = [...places].map(([key, { x, y, width, height }]) => [key, [x, y, x + width, y + height]]);
  return [Object.fromEntries(boxes), crossed.map(([key]) => key)];
}"""


def test_thirty_nodes_with_cycles_overlap_nowhere(page):
    tree = [((child - 1) // 2, child) for child in range(29, 0, -1)]
    long_and_back = [(0, 29), (1, 20), (16, 1), (5, 5), (28, 2)]
    vertices = [{"key": f"n{i}", "box": "ab"[i > 22], "height": 90 + i % 3 * 51, "gap": 26} for i in range(30)]
    edges = [
        {"key": f"{a}>{b}", "from": f"n{a}", "fromY": 70, "to": f"n{b}", "toY": 70} for a, b in tree + long_and_back
    ]
    boxes, crossed = page.evaluate(LAY_OUT, {"vertices": vertices, "edges": edges})
    assert crossed == []
    assert all(boxes[f"n{a}"][2] < boxes[f"{a}>{b}"][0] < boxes[f"n{b}"][0] for a, b in tree)
    streams = [boxes.pop("a"), boxes.pop("b")]
    assert len(boxes) == 30 + len(edges)
    for a, b in [streams, *itertools.combinations(boxes.values(), 2)]:
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_linked_streams_are_neighbours(page):
    streams = {"log": "log", "x": "other", "y": "other", "eye": "eye"}
    vertices = [{"key": f"n {node}", "box": box, "height": 90, "gap": 26} for node, box in streams.items()]
    pairs = ("eye", "log"), ("x", "y")
    edges = [{"key": f"{a}>{b}", "from": f"n {a}", "fromY": 70, "to": f"n {b}", "toY": 70} for a, b in pairs]
    boxes, _ = page.evaluate(LAY_OUT, {"vertices": vertices, "edges": edges})
    assert max(boxes["eye"][3], boxes["log"][3]) < boxes["other"][1]


def test_it_follows_reloads_and_a_restart_of_the_runtime(page, desk):
    def expect_the_same_place():
        desk.wait_running("porch")
        expect(fact(page, "Process")).to_have_text(str(desk.nodes("porch")["camera"]["pid"]))
        expect(labelled(page, "Link porch/camera/report → yard/deaf/inp, wired")).to_be_visible()
        expect(labelled(page, "Watch porch/camera/out")).to_have_attribute("data-live", "true")
        wait_for(lambda: places(page) == before, "the same layout")

    expect(labelled(page, "Link porch/camera/report → yard/deaf/inp, wired")).to_be_visible()
    labelled(page, "Node porch/camera").click()
    before = places(page)
    desk.call("run", "-d", cwd=desk.folder / "porch")
    expect_the_same_place()

    desk.runtime.terminate()
    desk.runtime.wait()
    expect(page.locator("#notice")).to_contain_text(re.compile("No runtime.*tatolab start porch", re.S))
    expect(labelled(page, "Stream porch, stopped")).to_be_visible()
    expect(page.locator("#panel-gone")).to_be_visible()
    (desk.folder / "yard").rename(desk.folder / "moved")
    desk.start_runtime()
    expect(labelled(page, "Stream yard, failed")).to_be_visible()
    (desk.folder / "moved").rename(desk.folder / "yard")
    desk.call("start", "yard", status=None)
    expect_the_same_place()
    forgive(page, *WHILE_STREAMS_END)


def test_it_says_when_there_is_no_stream_no_token_or_no_server(page, desk):
    page.reload()
    expect(card(page, "porch/camera")).to_be_visible()
    desk.call("stop", "porch")
    expect(card(page, "porch/camera")).to_contain_text("Stopped")
    for stream in "porch", "yard":
        desk.call("rm", stream)
    expect(page.locator("#notice")).to_contain_text(re.compile("No stream is running.*tatolab new", re.S))

    page.goto(f"{desk.ui.origin}/?token=wrong")
    expect(page.locator("#notice")).to_contain_text("The token is wrong")
    desk.ui.process.send_signal(signal.SIGTERM)
    expect(page.locator("#notice")).to_contain_text(re.compile("The server is gone.*tatolab ui", re.S))
    page.goto("about:blank")
    forgive(page, *WHILE_STREAMS_END, "401 (Unauthorized)", "net::ERR_")


def test_no_module_makes_markup_from_text():
    sinks = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|setHTML|srcdoc")
    modules = list((REPOSITORY / "src/web/page").glob("*.js"))
    assert modules
    assert [module.name for module in modules if sinks.search(module.read_text())] == []
