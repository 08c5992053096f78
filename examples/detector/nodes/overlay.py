"""Draws the latest detections on every frame. It has a module of its own, so that a save here spares the model."""

import zlib
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tatolab.stream import Context, VideoFrame, node

COLORS = ("yellow", "cyan", "lime", "orange", "violet", "tomato")
FONT = ImageFont.load_default(16)
STALE_NS = 10_000_000_000  # so that a detector which has died leaves no boxes behind


@node(description="Draws boxes and labels on the video, at its full rate")
class Overlay:
    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.found_ns = 0

    @node.input(delivery_profile="ordered", capacity=64)
    def video(self) -> None: ...

    @node.input(delivery_profile="newest")
    def detections(self) -> None: ...

    @node.output(description="Every frame, with the objects that were last found")
    def marked_video(self) -> None: ...

    def process(self, ctx: Context) -> None:
        detections, found_ns = ctx.inputs.read_with_timestamp("detections")
        if detections is not None and found_ns is not None:
            self.objects, self.found_ns = detections["objects"], found_ns
        frame = ctx.inputs.read("video", into=VideoFrame)
        if frame is None:
            return
        if self.objects and frame.timestamp_ns - self.found_ns < STALE_NS:
            image = Image.fromarray(frame.to_array())
            for found in self.objects:
                draw_box(image, **found)
            frame = ctx.frame_from(np.asarray(image))
        ctx.outputs.write("marked_video", frame)


def draw_box(image: Image.Image, label: str, score: float, box: list[float]) -> None:
    draw, color = ImageDraw.Draw(image), COLORS[zlib.crc32(label.encode()) % len(COLORS)]
    draw.rectangle(box, outline=color, width=2)
    text = f"{label} {score:.2f}"
    corner = min(box[0], image.width - FONT.getlength(text)), max(0, box[1] - 20)
    draw.rectangle(draw.textbbox(corner, text, FONT), fill=color)
    draw.text(corner, text, "black", FONT)
