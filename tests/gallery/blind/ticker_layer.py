"""The graphics layer is still and transparent but for its banner, and the composite is whole and moving."""

import numpy as np

from tatolab.stream import H264Encoder, VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=66)
class Camera:
    @node.output()
    def video(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        picture = np.random.randint(70, 90, (120, 160, 3), dtype="u1")
        left = self.count * 3 % 130
        picture[40:80, left : left + 30] = (210, 170, 60)
        ctx.outputs.write("video", ctx.frame_from(picture))


@node(interval_ms=200)
class Graphics:
    @node.output()
    def layer(self): ...

    def process(self, ctx):
        layer = ctx.new_frame(160, 120)
        with layer.cpu() as pixels:
            pixels[104:114, 8:70] = (240, 240, 240, 255)
        ctx.outputs.write("layer", layer)


@node
class Compositor:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.input(delivery_profile="newest")
    def layer(self): ...

    @node.output()
    def out(self): ...

    overlay = np.zeros((120, 160, 4), "u1")

    def process(self, ctx):
        if layer := ctx.inputs.read("layer", into=VideoFrame):
            self.overlay = layer.to_array("rgba")
        if frame := ctx.inputs.read("video", into=VideoFrame):
            picture = np.where(self.overlay[..., 3:] > 0, self.overlay[..., :3], frame.to_array())
            ctx.outputs.write("out", ctx.frame_from(picture, timestamp_ns=frame.timestamp_ns))


@node
class Uplink:
    @node.input(delivery_profile="ordered")
    def packets(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packets"):
            self.last = bag


@stream
def ticker_layer(b):
    camera = b.add(Camera, name="camera")
    graphics = b.add(Graphics, name="graphics")
    compositor = b.add(Compositor, name="compositor")
    encoder = b.add(H264Encoder, name="encoder", config={"encoder": "software"})
    uplink = b.add(Uplink, name="uplink")
    b.connect(camera.output("video"), compositor.input("video"))
    b.connect(graphics.output("layer"), compositor.input("layer"))
    b.connect(compositor.output("out"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), uplink.input("packets"))
