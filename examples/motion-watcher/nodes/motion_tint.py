"""Tints the picture red while the detector reports motion, with a GPU effect."""

from tatolab.stream import Context, GlslPixelEffect, VideoFrame, node

FADE_NS = 300_000_000

# Strongest at the edges, so that the middle of the picture stays clear.
TINT = """
vec4 effect(vec4 source, ivec2 at) {
    vec2 from_middle = (vec2(at) + 0.5) / vec2(streamlib_extent) * 2.0 - 1.0;
    float share = dials.strength * (0.15 + 0.25 * dot(from_middle, from_middle));
    return vec4(mix(source.rgb, vec3(1.0, 0.0, 0.0), share), source.a);
}
"""


@node(description="Shows the motion on the picture")
class MotionTint:
    def __init__(self) -> None:
        self.moving = False
        self.strength = 0.0
        self.last_frame_ns = 0

    @node.input(delivery_profile="newest")
    def video(self) -> None: ...

    @node.input(delivery_profile="newest")
    def motion(self) -> None: ...

    @node.output()
    def tinted_video(self) -> None: ...

    def setup(self, ctx: Context) -> None:
        self.effect = GlslPixelEffect.compile(ctx.gpu, effect_glsl=TINT, dials={"strength": "float"})

    def process(self, ctx: Context) -> None:
        if (report := ctx.inputs.read("motion")) is not None:
            self.moving = report["moving"]
        frame = ctx.inputs.read("video", into=VideoFrame)
        if frame is None:
            return
        step = abs(frame.timestamp_ns - self.last_frame_ns) / FADE_NS
        self.last_frame_ns = frame.timestamp_ns
        self.strength = min(self.strength + step, 1.0) if self.moving else max(self.strength - step, 0.0)
        ctx.outputs.write("tinted_video", self.effect.apply_to_frame(ctx.gpu, frame, dials={"strength": self.strength}))
