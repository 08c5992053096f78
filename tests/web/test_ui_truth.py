"""The inspector's page says what is so, at the edges too: in Chromium, on live streams."""

import contextlib
import re
import subprocess
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect
from test_ui_page import card, fact, labelled

from support.browser import chromium
from support.desk import BUILD, Desk, wait_for
from support.ui import Ui

NODES = """
import array

@node(interval_ms=50)
class Sensor:
    count = 0

    @node.output()
    def depth(self): ...
    @node.output()
    def audio(self): ...
    @node.output()
    def reading(self): ...
    @node.output()
    def burst(self): ...
    @node.output()
    def video(self): ...

    def process(self, ctx):
        self.count += 1
        if not os.path.exists("freeze"):
            frame = ctx.new_frame(32, 24, format="gray16")
            with frame.cpu("gray16") as pixels:
                pixels[:, :16], pixels[:, 16:] = 1000, 1010 + self.count % 2
            ctx.outputs.write("depth", frame)
        block = {"samples": array.array("f", [0.1] * 400).tobytes(), "sample_count": 400, "dtype": "f32"}
        ctx.outputs.write("audio", block | {"sample_rate": 8000, "channels": 1})
        rare = {} if os.path.exists("hide") else {"rare": self.count}
        rare |= {"late": 5} if os.path.exists("late") else {}
        ctx.outputs.write("reading", {"list": [0] * 3000, "pascals": 101326.25 + self.count % 2 / 2} | rare)
        for index in range(50):
            ctx.outputs.write("burst", {"level": 777 if index == 7 and self.count % 20 == 0 else index % 2})

@node
class Slow(Drain):
    @node.output()
    def out(self): ...

    def process(self, ctx):
        if ctx.inputs.read("inp"):
            time.sleep(0.02)
            ctx.outputs.write("out", {})

@node
class Raiser(Drain):
    def process(self, ctx):
        ctx.inputs.read("inp")
        if os.path.exists("raise"):
            self.look_up()

    def look_up(self):
        return {}["missing"]
"""
LAB = """
sensor, slow = b.add(Sensor, name="玄関カメラ"), b.add(Slow, name="детектор 2", replicas=2)
for port in "depth", "reading", "burst":
    b.connect(sensor.output(port), b.add(Drain, name=f"warehouse-north-aisle-{port}").input("inp"))
b.connect(sensor.output("audio"), slow.input("inp"))
b.connect(slow.output("out"), b.add(Raiser).input("inp"))
b.expose(b.add(Ticker).output("out"))
b.expose(sensor.output("audio"))
"""
SENSOR = "lab/玄関カメラ"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with contextlib.closing(Desk(tmp_path_factory.mktemp("truth").resolve())) as desk:
        desk.start_runtime()
        desk.dev = desk.launch("lab", LAB, NODES, command="dev", settle=False)
        desk.project = desk.dev.project
        wait_for(lambda: desk.states("lab").get("raiser") == "Running", "the start")
        # All before the page is opened.
        with flag(desk, "raise"):
            desk.wait_metric("lab", "raiser", "process_errors", lambda errors: errors > 30)
        desk.ui = Ui(desk)
        yield desk


@pytest.fixture(scope="module")
def tab(browser, desk):
    with browser.page(desk.ui.url, width=1400, height=900) as tab:
        yield tab


@pytest.fixture
def page(tab):
    yield tab
    errors, tab.errors[:] = list(tab.errors), []
    assert not errors


@contextlib.contextmanager
def flag(desk, name):
    (desk.project / name).touch()
    try:
        yield
    finally:
        (desk.project / name).unlink()


def chart(page, title):
    return page.locator("#panel .chart", has=page.get_by_text(title, exact=True))


def test_names_in_any_script_show_and_alike_ones_can_be_told_apart_and_found(page):
    expect(card(page, SENSOR).locator("b")).to_have_text("玄関カメラ")
    expect(card(page, "lab/детектор-2").locator("b")).to_have_text("детектор-2")
    for port in "depth", "reading", "burst":
        name = card(page, f"lab/warehouse-north-aisle-{port}").locator("b")
        expect(name).to_have_text(re.compile(f"^….*{port}$"))
        assert name.evaluate("(name) => name.scrollWidth <= name.clientWidth")

    page.keyboard.press("/")
    page.keyboard.type("North bur")
    expect(page.locator("#panel .row")).to_have_text([re.compile("^lab/warehouse-north-aisle-burst")])
    expect(card(page, SENSOR)).to_have_class(re.compile("unmatched"))
    page.keyboard.press("Enter")
    expect(page.locator("#panel-title")).to_have_text("lab/warehouse-north-aisle-burst")
    page.keyboard.press("Escape")  # which only empties the field
    expect(card(page, SENSOR)).not_to_have_class(re.compile("unmatched"))
    page.locator("#log [name=since]").press("Escape")
    expect(page.locator("#panel-title")).to_have_text("lab/warehouse-north-aisle-burst")


def test_no_two_cards_have_one_name(page):
    for names in (
        [f"warehouse-north-{kind}-{n}" for kind in ("camera", "tracker") for n in range(12)],
        [f"the-old-warehouse-hall-{side}-thermal-camera-number-one" for side in ("north", "south")],
        [f"倉庫北側の通路にある防犯カメラ{n}" for n in range(3)],
        [f"{side}-warehouse-loading-dock-{kind}" for side in ("north", "south") for kind in ("camera", "tracker")],
        [f"{a}-warehouse-number-{b}-by-the-loading-dock-{c}" for a in "ab" for b in "12" for c in "xy"],
    ):
        shown = page.evaluate("async (n) => [...(await import('./names.js')).cardNames(n).values()]", names)
        for distance, room in ("near", 18), ("far", 11):
            assert len({each[distance][:room] for each in shown}) == len(names), shown


def test_a_node_is_found_by_its_class_and_a_sigma_in_either_form(page):
    page.locator("#search").fill("sensor")
    expect(page.locator("#panel .row")).to_have_text([re.compile(f"^{SENSOR}")])
    page.locator("#search").fill("κριτησ")
    assert page.evaluate("async () => (await import('./search.js')).matches({address: 'lab/ΚΡΙΤΗΣ'})")
    page.locator("#search").fill("")
    page.locator("#search").blur()


def test_an_output_that_was_never_read_has_no_thumbnail(page):
    expect(card(page, SENSOR).locator(".thumbnail")).to_have_count(1)


def test_a_streams_panel_lists_errors_first(page):
    tones = page.evaluate("""async () => {
      const [{ showPanel }, { select }] = await Promise.all([import("./panel.js"), import("./selection.js")]);
      const nodes = ["warn", "error"].map((severity) => ({ key: severity, findings: [{ severity, message: "" }] }));
      select("stream made-up");
      showPanel({ items: new Map([["stream made-up", { kind: "stream", name: "x", findings: [], nodes }]]) });
      const tones = [...document.querySelectorAll(".finding")].map((each) => each.dataset.tone);
      select(null);
      return tones;
    }""")
    assert tones == ["error", "warn"]


def test_a_node_shows_its_usage_its_replicas_and_a_traceback_from_before(page):
    expect(card(page, "lab/детектор-2")).to_contain_text(re.compile(r"2 × Slow\s+[\d.]+% CPU · [\d.]+ MB"))
    expect(card(page, "lab/детектор-2").locator(".summary")).to_have_attribute("title", re.compile("median.*7%"))
    labelled(page, "Node lab/детектор-2").click()
    expect(fact(page, "#2")).to_have_text(re.compile(r"Running · pid \d+ · [\d,]+ calls?"))
    labelled(page, "Node lab/raiser").click()
    expect(page.locator(".traceback")).to_contain_text(re.compile(r"in look_up.*\{\}\[", re.S))
    expect(page.locator(".traceback")).to_have_css("white-space", "pre")

    low = page.locator("#log-rows").bounding_box()["height"]
    page.get_by_role("button", name="Enlarge").click()
    assert page.locator("#log-rows").bounding_box()["height"] > 2.5 * low
    page.get_by_role("button", name="Enlarge").click()


def test_a_moment_from_before_the_page_was_opened_can_be_looked_at(page, desk):
    history = desk.ask("history", "--stream", "lab", "--node", "raiser", "--json")["nodes"][0]["series"]
    row = next(row for row in history if row["errors"])
    labelled(page, "Node lab/raiser").click()
    expect(page.locator('#incidents [data-tone="error"]')).to_have_attribute("d", re.compile(r"M.*v-1\.5"))
    page.locator("#moment").fill(str(row["at_ns"] // 10**9))
    expect(card(page, "lab/raiser").locator(".head > .state").first).to_have_text(f"{row['errors']} raised/s")
    expect(chart(page, "Calls").locator("b")).to_have_text(re.compile(rf"^{row['calls']}(\.0)?/s at [\d:]{{8}}$"))
    expect(page.locator("#panel h3").first).to_have_text("Now")
    expect(page.locator("#panel-now")).to_be_visible()
    expect(page.locator("#health")).to_have_text(re.compile("^Now: "))
    expect(labelled(page, f"Link {SENSOR}/depth")).to_have_text(re.compile(r"drops?/s$"))
    expect(labelled(page, f"Watch {SENSOR}/depth")).to_have_text("no past frames")
    page.locator("#moment").fill(str(int(page.locator("#moment").get_attribute("max")) - 1))
    expect(card(page, "lab/детектор-2")).to_contain_text("2 × Slow")
    page.get_by_role("button", name="Now", exact=True).click()
    expect(card(page, "lab/raiser")).to_contain_text("Running")


def test_a_trace_is_a_waterfall_and_lights_its_path(page):
    labelled(page, "Bags of lab/детектор-2/out").click()
    page.get_by_role("button", name="Trace", exact=True).click()
    expect(page.locator(".hop b")).to_have_text(["玄関カメラ", re.compile("детектор-2 #[12]")])
    first, work = (page.locator(".hop .work").nth(index).bounding_box() for index in range(2))
    assert work["x"] >= first["x"] + first["width"] - 1.5 and work["width"] > 2
    assert (page.locator(".node.lit").count(), page.locator("#wires .lit").count()) == (2, 1)
    page.get_by_label("Back to the overview").click()
    expect(page.locator(".lit")).to_have_count(0)


def test_audio_is_a_level_and_depth_a_picture_that_looks_old_when_it_is(page, desk):
    meter = labelled(page, f"Bags of {SENSOR}/audio").locator("meter")
    expect(meter).to_have_attribute("title", "Peak: -20 dB")
    thumbnail = labelled(page, f"Watch {SENSOR}/depth")
    expect(thumbnail).to_have_attribute("data-live", "true")
    greys = thumbnail.locator("canvas").evaluate(
        "(c) => [2, 30].map((x) => c.getContext('2d').getImageData(x, 9, 1, 1).data[0])"
    )
    assert 0 < greys[0] < 80 and greys[1] == 255
    with flag(desk, "freeze"):
        expect(thumbnail).to_have_text(re.compile(r"s old$"))
        expect(thumbnail).to_have_attribute("data-live", "false")
        thumbnail.click()
        expect(page.locator("#viewer-status")).to_have_text(re.compile(r"^32×24 · [\d.]+ s old"))
    expect(page.locator("#viewer-status")).to_have_text("32×24 · live")
    page.keyboard.press("Escape")


def test_the_viewer_plays_and_its_paused_frame_can_be_fetched_by_its_id(page, desk):
    labelled(page, f"Watch {SENSOR}/depth").click()
    picture = page.locator("#viewer-picture")
    for _ in range(3):
        expect(picture).not_to_have_attribute("src", picture.get_attribute("src") or "")
    page.get_by_role("button", name="Pause on an exact frame").click()
    expect(page.locator("#viewer-status")).to_contain_text("surface")
    surface_id = page.locator("#viewer-status").text_content().split()[-1]
    desk.wait_flowing("lab", "warehouse-north-aisle-depth", 20)
    (path,) = desk.call("exchange", surface_id, "--out", "frames").stdout.split()
    assert Image.open(desk.folder / path).getpixel((0, 0)) == 1000
    page.keyboard.press("Escape")
    wait_for(lambda: desk.call("exchange", surface_id, "--out", "frames", status=None).returncode, "its release")


def test_the_plot_has_every_number_enough_digits_and_gaps(page, desk):
    labelled(page, f"Bags of {SENSOR}/reading").click()
    choice, plot = labelled(page, "Number to plot"), page.locator("#panel .chart")
    choice.select_option("pascals")
    expect(plot.locator(".scale span")).to_have_text(["101326.75", "101326.25"])
    choice.select_option("rare")
    expect(plot.locator("b")).to_have_text(re.compile(r"\d"))
    with flag(desk, "hide"):
        expect(plot.locator("figcaption")).to_have_text("rare\N{EN DASH}")
        desk.wait_flowing("lab", "warehouse-north-aisle-reading", 15)
        expect(choice).to_have_value("rare")
    expect(plot.locator("path")).to_have_attribute("d", re.compile("M.*L.*M"))
    expect(page.locator("#panel")).to_contain_text("the bag's timestamp")

    with flag(desk, "late"):
        choice.select_option("late")
        expect(plot.locator(".scale span")).to_have_text(["", "5"])
        label, line = (plot.locator(part).last.bounding_box() for part in (".scale span", "svg"))
    assert label["y"] < line["y"] + line["height"] / 2 < label["y"] + label["height"]


def test_the_plot_shows_a_spike_in_bags_that_are_not_shown(page):
    labelled(page, f"Bags of {SENSOR}/burst").click()
    expect(page.locator(".tally")).to_have_text(re.compile(r"\d,\d{3} not shown"))
    expect(page.locator("#panel .scale span").first).to_have_text("777")


def test_an_output_whose_reader_has_stopped_can_be_attached(page, desk):
    wiring = 'b.connect(b.remote_output("lab/ticker/out"), b.add(Drain).input("inp"))'
    desk.call("run", "-d", cwd=desk.write_project("asleep", wiring))
    desk.call("stop", "asleep")
    expect(card(page, "asleep/drain")).to_contain_text("Stopped")
    labelled(page, "Bags of lab/ticker/out").click()
    expect(page.locator("#panel")).to_contain_text("No reader of this output is running")
    page.get_by_role("button", name="Attach", exact=True).click()
    expect(page.locator(".latest")).to_contain_text("{")
    page.get_by_label("Back to the overview").click()


def test_an_outside_program_is_drawn(page, desk):
    script = f"import tatolab\nfor bag in tatolab.connect().subscribe('{SENSOR}/audio'): pass"
    with subprocess.Popen(
        [sys.executable, "-c", script], env=desk.env | {"PYTHONPATH": str(BUILD / "python")}
    ) as reader:
        try:
            labelled(page, f"Outside program {reader.pid}").click()
            expect(page.locator("#panel .row")).to_have_text(re.compile(rf"audio → program {reader.pid}/read[1-9]"))
        finally:
            reader.kill()
    expect(page.locator(".program")).to_have_count(0)
    page.get_by_label("Back to the overview").click()


def test_ten_windows_work_from_a_copied_address_and_a_phone_has_the_whole_graph(page, browser):
    with contextlib.ExitStack() as stack:
        windows = [stack.enter_context(browser.page(page.url, width=360, height=640)) for _ in range(9)]
        for window in windows:
            labelled(window, "Bags of lab/детектор-2/out").dispatch_event("click")
        for window in windows:
            expect(window.locator(".tally")).to_have_text(re.compile(r"^\d\d+ bags shown"))
            expect(window.locator("#log-rows")).to_contain_text("loaded lab")
        phone = windows[0]
        phone.reload()
        expect(card(phone, "lab/raiser")).to_be_visible()
        box, canvas = (phone.locator(part).bounding_box() for part in (".box:has-text('lab')", "#canvas"))
        assert box["x"] >= 0 and box["x"] + box["width"] <= 360 and box["height"] <= canvas["height"]
        assert phone.evaluate("document.documentElement.scrollWidth") == 360


def test_a_save_that_did_not_load_is_shown(page, desk):
    code = (desk.project / "stream.py").read_text()
    (desk.project / "stream.py").write_text(code + "\ndef broken(:\n")
    expect(page.locator("#notice")).to_contain_text(
        re.compile("last save of lab did not load.*still running.*SyntaxError", re.S)
    )
    expect(page.locator("#notice-command")).to_have_css("white-space", "pre")
    expect(page.locator("#health")).to_have_text("A save did not load")
    (desk.project / "stream.py").write_text(code)
    expect(page.locator("#notice")).to_be_hidden()


def test_a_suspended_runtime_is_marked_before_any_request_gives_up(page, desk):
    with desk.suspended(desk.runtime.pid):
        expect(page.locator("#health")).to_have_text("No answer")
        expect(page.locator("#notice")).to_contain_text(re.compile(r"What you see is \d s old"))
        expect(page.locator("#canvas")).to_have_class("stale")
    expect(page.locator("#notice")).to_be_hidden()


def test_a_stream_that_was_stopped_on_purpose_is_not_advised(page, desk):
    desk.dev.terminate()  # or it would launch another runtime
    desk.dev.wait()
    desk.call("run", "-d", cwd=desk.write_project("abed", "b.add(Drain)"))
    desk.call("stop", "abed")
    desk.runtime.terminate()
    desk.runtime.wait()
    expect(page.locator("#notice")).to_have_text(re.compile("No runtime is running.*had been stopped", re.S))
    desk.start_runtime()
    desk.call("run", "-d", "--name=-early", cwd=desk.write_project("awake", "b.add(Drain)"))
    desk.runtime.terminate()
    desk.runtime.wait()
    expect(page.locator("#notice-command")).to_have_text("tatolab start -- -early")
    expect(page.locator(".note code", has_text="early")).to_have_text("tatolab start -- -early")
    labelled(page, "Stream -early").dispatch_event("click")
    expect(fact(page, "To start it")).to_have_text("tatolab start -- -early")
    page.errors.clear()  # requests were under way
