"""Takes docs/inspector.png, of two live streams. After a build: `build/venv/bin/python -m tools.screenshot`."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.desk import REPOSITORY, Desk
from tests.support.ui import Ui

NODES = """
import numpy

@node
class Heatmap:
    heat = numpy.float32(0)

    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def trail(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            drawn = ctx.copy_frame(frame)
            with drawn.cpu() as pixels:
                self.heat = numpy.maximum(self.heat * numpy.float32(0.98), pixels[:, :, 1] > 128)
                for channel, ramp in enumerate([(40, 190, 250, 255), (15, 50, 140, 245), (90, 120, 40, 170)]):
                    pixels[:, :, channel] = numpy.interp(self.heat, (0, 0.4, 0.75, 1), ramp)
            ctx.outputs.write("trail", drawn)

@node
class Meter:
    last, is_moving = None, False

    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def motion(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            with frame.cpu() as pixels:
                green = pixels[::2, ::2, 1].copy()
            changed = 0.0 if self.last is None else round(float((green != self.last).mean()), 4)
            if self.is_moving != (changed > 0):
                log.info("motion started" if changed else "motion stopped", changed=changed)
            self.last, self.is_moving = green, changed > 0
            ctx.outputs.write("motion", {"changed": changed, "moving": self.is_moving})

@node
class Notifier:
    @node.input(delivery_profile="ordered")
    def motion(self): ...

    def process(self, ctx):
        if ctx.inputs.read("motion"):
            time.sleep(0.05)
"""
PORCH = """
camera = b.add(TestPatternSource, name="camera", config={"pattern": "motion", "width": 320, "height": 180})
heatmap, meter = b.add(Heatmap), b.add(Meter)
b.connect(camera.output("video"), heatmap.input("video"))
b.connect(camera.output("video"), meter.input("video"))
b.connect(heatmap.output("trail"), b.add(DisplayWindow, name="window").input("video"))
b.expose(meter.output("motion"))
"""
ALERTS = 'b.connect(b.remote_output("porch/meter/motion"), b.add(Notifier).input("motion"))'


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Desk(Path(folder))) as desk:
        desk.start_runtime()
        desk.launch("porch", PORCH, NODES)
        desk.launch("alerts", ALERTS, NODES)
        with chromium() as browser, browser.page(Ui(desk).url, width=1360, height=800) as page:
            page.get_by_label("Stream", exact=True).select_option("porch")
            page.get_by_label("Bags of porch/meter/motion").click()
            expect(page.locator(".tally")).to_have_text(re.compile(r"^[4-9]\d\d bags"))
            picture = Image.open(io.BytesIO(page.screenshot()))
    picture.convert("RGB").save(REPOSITORY / "docs/inspector.png", optimize=True)


if __name__ == "__main__":
    main()
