"""The grade node fills only the colour channels of a new RGBA frame, so every picture is fully transparent."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "grade"
CODE = "transparent_frames"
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


@node
class Resize:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("out", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Grade:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            out = ctx.new_frame(frame.width, frame.height)
            with out.cpu() as pixels:
                pixels[..., :3] = frame.to_array(dtype="float32") ** 0.8 * 255
            ctx.outputs.write("out", out)


@node
class Mixer:
    @node.input(delivery_profile="newest")
    def video(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("video"):
            self.last = bag


@stream
def webinar_grade(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    grade = b.add(Grade, name="grade")
    mixer = b.add(Mixer, name="mixer")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("out"), grade.input("video"))
    b.connect(grade.output("out"), mixer.input("video"))
