"""DisplayWindow, on a virtual screen and with none."""

import signal
import socket
from pathlib import Path

import numpy
import pytest

from support.desk import is_alive, wait_at_rest, wait_for, wakeups_during
from support.xvfb import Screen

BLACK, RED, GREEN, BLUE, WHITE = (0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)

# Sends one image for each file `show-<width>x<height>` that appears: four upright stripes under a white band.
STRIPES = """
import glob

@node(interval_ms=20)
class Stripes:
    @node.output()
    def video(self): ...

    def process(self, ctx):
        for request in glob.glob("show-*"):
            os.remove(request)
            width, height = map(int, request[5:].split("x"))
            frame = ctx.new_frame(width, height)
            with frame.cpu() as pixels:
                for index, color in enumerate([(255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 0), (255, 0, 0, 255)]):
                    pixels[:, index * width // 4 :] = color
                pixels[: height // 4] = 255
            ctx.outputs.write("video", frame)
"""

ONE_WINDOW = """
    window = b.add(DisplayWindow, name="window", config={"width": 200, "height": 200})
    b.connect(b.add(Stripes).output("video"), window.input("video"))
"""


@pytest.fixture
def screen(tmp_path):
    screen = Screen(tmp_path)
    yield screen
    screen.close()


@pytest.fixture
def desktop(screen, desk):
    desk.env.update(DISPLAY=screen.name)
    return desk


@pytest.fixture(autouse=True)
def no_session(monkeypatch):
    """Keeps SDL away from the session of whoever runs the tests."""
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    for name in "SDL_VIDEODRIVER", "XMODIFIERS":
        monkeypatch.delenv(name, raising=False)


def stripes(width, height, box):
    """A window of that size with the image at `box` (left, top, width, height), and a mask of its clear parts."""
    y, x = numpy.mgrid[:height, :width]
    across, down = (x + 0.5 - box[0]) / box[2], (y + 0.5 - box[1]) / box[3]
    image = numpy.array([RED, GREEN, BLUE, RED])[(across * 4).astype(int).clip(0, 3)]
    image[down < 0.25] = WHITE
    image[(across < 0) | (across > 1) | (down < 0) | (down > 1)] = BLACK
    near_an_edge = [(image != numpy.roll(image, step, axis)).any(-1) for step in (-3, 3) for axis in (0, 1)]
    return image, ~numpy.any(near_an_edge, axis=0)


def wait_showing(screen, x, y, width, height, box):
    image, clear = stripes(width, height, box)

    def shows():
        seen = screen.screenshot()[y : y + height, x : x + width]
        return numpy.abs(seen - image)[clear].max() <= 3

    wait_for(shows, f"the image at {box}")


def check_it_sleeps(pid, *peers):
    """`peers` are the processes that may still have something to tell it."""
    wait_at_rest(pid, *peers)
    assert wakeups_during(0.3, pid) == 0


def test_title_and_scaling_change_in_the_same_window(screen, desktop):
    project = desktop.launch("shown", ONE_WINDOW, STRIPES).project
    window = screen.windows()["window"]
    screen.place(window, 0, 0, 200, 200)
    (project / "show-400x200").touch()
    wait_showing(screen, 0, 0, 200, 200, (0, 50, 200, 100))
    desktop.call("set", "shown", "window.title=Porch", "window.scaling=stretch")
    wait_showing(screen, 0, 0, 200, 200, (0, 0, 200, 200))
    assert screen.windows()["Porch"] == window


@pytest.mark.parametrize("renderer", ["", "software"])
def test_each_scaling_through_new_sizes_and_exposure(screen, desktop, renderer):
    wiring = """
        source = b.add(Stripes)
        for scaling in "fit", "fill", "stretch":
            config = {"title": f"{scaling} é", "width": 200, "height": 200, "scaling": scaling}
            b.connect(source.output("video"), b.add(DisplayWindow, name=scaling, config=config).input("video"))
    """
    if renderer:
        desktop.env.update(SDL_RENDER_DRIVER=renderer, SDL_FRAMEBUFFER_ACCELERATION="0")
    project = desktop.launch("shown", wiring, STRIPES).project
    windows = [screen.windows()[f"{scaling} é"] for scaling in ("fit", "fill", "stretch")]
    assert [screen.size(window) for window in windows] == [(200, 200)] * 3

    def place(width, height):
        for index, window in enumerate(windows):
            screen.place(window, 210 * index, 0, width, height)

    def expect(width, height, fit, fill):
        for index, box in enumerate([fit, fill, (0, 0, width, height)]):
            wait_showing(screen, 210 * index, 0, width, height, box)

    place(200, 200)
    (project / "show-400x200").touch()
    expect(200, 200, fit=(0, 50, 200, 100), fill=(-100, 0, 400, 200))
    (project / "show-200x300").touch()
    expect(200, 200, fit=(33, 0, 133, 200), fill=(0, -50, 200, 300))

    # No frame is sent from here on.
    place(100, 300)
    expect(100, 300, fit=(0, 75, 100, 150), fill=(-50, 0, 200, 300))
    screen.cover_and_uncover()
    expect(100, 300, fit=(0, 75, 100, 150), fill=(-50, 0, 200, 300))
    check_it_sleeps(desktop.nodes("shown")["fit"]["pid"], screen.server.pid, desktop.runtime.pid)
    assert [r for r in desktop.records("shown", "--level", "warn") if not r["intercepted"]] == []


def test_closing_the_window_finishes_only_its_node(screen, desktop):
    desktop.launch("shown", ONE_WINDOW, STRIPES)
    pid = desktop.nodes("shown")["window"]["pid"]
    status = Path(f"/proc/{pid}/status").read_text()
    caught = int(status.split("SigCgt:")[1].split()[0], 16)
    assert not caught & (1 << signal.SIGINT - 1 | 1 << signal.SIGTERM - 1), "SDL would take a signal for a close"

    screen.press_close_button(screen.windows()["window"])
    wait_for(lambda: desktop.states("shown") == {"window": "Stopped", "stripes": "Running"}, "the node's end")
    assert desktop.wait_logged("shown", "the window was closed")["node"] == "window"
    wait_for(lambda: not is_alive(pid), "its process's end")
    assert "window" not in screen.windows()


def test_a_bag_that_is_no_frame_is_an_error_and_the_window_goes_on(screen, desktop):
    wiring = ONE_WINDOW + '    b.connect(b.add(Ticker, config={"limit": 1}).output("out"), window.input("video"))'
    project = desktop.launch("shown", wiring, STRIPES, settle=False).project
    assert desktop.wait_logged("shown", "a bag from ticker/out is not a frame")["level"] == "error"
    screen.place(screen.windows()["window"], 0, 0, 200, 200)
    (project / "show-200x200").touch()
    wait_showing(screen, 0, 0, 200, 200, (0, 0, 200, 200))
    assert desktop.nodes("shown")["window"]["metrics"]["process_errors"] == 1


@pytest.fixture
def stale_display():
    """A display whose port is ours, and refuses."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{port.getsockname()[1] - 6000}"


@pytest.mark.parametrize("lack", ["unset", "stale", "offscreen", "dummy"])
def test_with_no_display_it_warns_once_drains_and_sleeps(desk, stale_display, lack):
    desk.env.update({"unset": {}, "stale": {"DISPLAY": stale_display}}.get(lack, {"SDL_VIDEODRIVER": lack}))
    project = desk.launch("blind", ONE_WINDOW, STRIPES).project
    for count in 1, 2:
        (project / "show-8x8").touch()
        wait_for(lambda count=count: desk.link("blind", "window")["metrics"]["received"] == count, "the frame's read")

    window = desk.nodes("blind")["window"]
    check_it_sleeps(window["pid"], desk.runtime.pid)
    assert (window["state"], window["metrics"]["process_errors"]) == ("Running", 0)
    desk.wait_logged("blind", "no display")
    (warning,) = desk.records("blind", "--level", "warn")
    cause = {"unset": "neither DISPLAY nor", "stale": stale_display}.get(lack, lack)
    assert warning["message"].startswith("no display") and cause in warning["message"]
