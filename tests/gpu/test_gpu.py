"""GPU effects, on the machine's best Vulkan device and under the validation layer."""

import os
import textwrap

import numpy
import pytest
from PIL import Image

from support.desk import BUILD, wait_for
from support.examples import SMALL_PATTERN, start

HELPERS = """
import numpy

def compile(ctx, body, **dials):
    glsl = f"vec4 effect(vec4 source, ivec2 at) {{ {body} }}"
    return GlslPixelEffect.compile(ctx.gpu, effect_glsl=glsl, dials=dials)

def frame_of(ctx, image):
    frame = ctx.new_frame(image.shape[1], image.shape[0])
    with frame.cpu() as pixels:
        pixels[:] = image
    return frame

def pixels_of(bag):
    with VideoFrame.from_bag(bag).cpu() as pixels:
        return pixels.astype(int)

def refusal(function, *args, **options):
    try:
        function(*args, **options)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError(f"{args} {options} was accepted")

INVERT = "return 1.0 - source;"
"""

# `start` holds no frame for its node, so a slot is recycled as soon as the check lets go of it.
CHECK = """
@node(execution="manual")
class Check:
    def start(self, ctx):
        check(ctx)
        log.info("checked")
        ctx.finish()
"""

IMPORTED = "frames are imported by the GPU, with no copy"
COPIED = "frames are copied to the GPU and back: TATOLAB_GPU_IMPORT is 0"
both_paths = pytest.mark.parametrize(("wish", "path"), [("1", IMPORTED), ("0", COPIED)], ids=["imported", "copied"])


@pytest.fixture
def desk(desk):
    desk.env["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
    desk.env["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    return desk


def messages_of(records):
    """Fails on any word from the validation layer, whether it was logged or printed."""
    messages = [record["message"] for record in records]
    complaints = [text for text in messages if text.startswith("Vulkan: ") or "Validation" in text]
    assert not complaints, f"the validation layer spoke: {complaints}"
    return messages


def check(desk, body):
    """Runs `body` in a node, where `ctx` is its context. Returns the log's messages."""
    function = f"def check(ctx):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    messages = messages_of(desk.run_to_end("gpu", "b.add(Check)", HELPERS + function + CHECK, "--strict").records)
    assert "checked" in messages
    return messages


def test_a_word_from_the_validation_layer_fails_a_test(desk):
    # This stricter mode finds fault with any small allocation, and with being on.
    desk.env["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_BEST_PRACTICES_EXT"
    with pytest.raises(AssertionError, match=r"the validation layer spoke.*Vulkan: .*small"):
        check(desk, "compile(ctx, INVERT)")


@both_paths
def test_every_pixel_is_exact_as_sizes_change_and_slots_are_reused(desk, wish, path):
    desk.env["TATOLAB_GPU_IMPORT"] = wish
    body = """
        invert = compile(ctx, INVERT)
        # A much smaller frame punches a hole in its slot, so the large one after it is in new pages.
        sizes = [(641, 481), (641, 481), (1, 1), (1, 1), (641, 481), (641, 481), (640, 400), (700, 500), (1, 5000),
                 (5000, 1), (33, 5)]
        slots = set()
        for i, size in enumerate(sizes * 2):
            image = pattern(i, *size)
            source = frame_of(ctx, image)
            bag = invert.apply_to_frame(ctx.gpu, source)
            assert (bag["width"], bag["height"], bag["timestamp_ns"]) == (*size, source.timestamp_ns)
            assert (pixels_of(bag) == 255 - image).all(), (i, size)
            assert (pixels_of(source.to_bag()) == image).all()
            slots |= {bag["surface_id"].split("#")[0], source.surface_id.split("#")[0]}
            del source
        assert len(slots) == 3

        # More slots than are kept imported.
        frames = [frame_of(ctx, pattern(i, 3, 3)) for i in range(140)]
        for i in [*range(140), 0]:
            assert (pixels_of(invert.apply_to_frame(ctx.gpu, frames[i])) == 255 - pattern(i, 3, 3)).all()
    """
    messages = check(desk, body)
    assert [text for text in messages if text.startswith("frames are")] == [path]
    assert sum(text.startswith("GPU effects run on ") for text in messages) == 1


def test_dials_and_helpers(desk):
    body = """
        assert ctx.gpu is ctx.gpu_full_access is ctx.gpu_limited_access
        image = pattern(1, 7, 5).astype(int)
        color = {"primaries": "bt709", "transfer": "bt709", "matrix": "bt709", "range": "full"}
        kept = frame_of(ctx, image)
        source = VideoFrame.from_bag(kept.to_bag() | {"color_info": color, "timestamp_ns": 77})

        cases = [
            "vec4(dials.one, dials.two, dials.four.w) / 255.0",
            "vec4(at, streamlib_extent) / 255.0",
            "streamlib_source_at(at + ivec2(2, -1))",
            "streamlib_source_uv((vec2(at) + 0.5) / vec2(streamlib_extent))",
            "streamlib_source_uv((vec2(at) + vec2(0.75, 1.0)) / vec2(streamlib_extent))",
            "vec4(-3.0, 9.0, streamlib_source_uv(vec2(-9.0, 1e30)).ba)",
            "vec4(streamlib_elapsed_seconds == 0.0, streamlib_elapsed_seconds >= dials.one, 0, 0)",
        ]
        glsl = "".join(f"if (dials.pick == {-i}) return {case};" for i, case in enumerate(cases)) + "return source;"
        effect = compile(ctx, glsl, one="float", pick="int", two="vec2", four="vec4")

        def run(i, one=numpy.float32(10)):
            dials = {"four": numpy.arange(37, 41), "two": (20, 30.0), "pick": numpy.int64(-i), "one": one}
            bag = effect.apply_to_frame(ctx.gpu, source, dials=dials)
            assert (bag["color_info"], bag["timestamp_ns"]) == (color, 77)
            return pixels_of(bag)

        assert (run(6) == (255, 0, 0, 0)).all()
        began = time.monotonic()
        assert (run(0) == (10, 20, 30, 40)).all()
        assert run(1).tolist() == [[[x, y, 7, 5] for x in range(7)] for y in range(5)]
        padded = numpy.pad(image, ((1, 1), (0, 2), (0, 0)), "edge")
        assert (run(2) == padded[:5, 2:]).all()
        assert (run(3) == image).all()
        across = 0.75 * padded[:, :7] + 0.25 * padded[:, 1:8]
        assert abs(run(4) - (across[1:6] + across[2:]) / 2).max() < 0.7
        assert (run(5) == (0, 255, *image[-1, 0, 2:])).all()
        assert (run(6, time.monotonic() - began) == (0, 255, 0, 0)).all()
        assert (run(6, 600) == 0).all()
    """
    check(desk, body)


@both_paths
def test_threads_chain_and_replace_effects(desk, wish, path):
    desk.env["TATOLAB_GPU_IMPORT"] = wish
    body = """
        from concurrent.futures import ThreadPoolExecutor

        invert = compile(ctx, INVERT)

        def work(number):
            paint = compile(ctx, "return vec4(source.rgb, float(dials.alpha) / 255.0);", alpha="int")
            for i in range(15):
                image = pattern(number * 100 + i, 20 + number, 9 + i)
                bag = invert.apply_to_frame(ctx.gpu, frame_of(ctx, image))
                bag = paint.apply_to_frame(ctx.gpu, bag, dials={"alpha": number + i})
                image = 255 - image
                image[:, :, 3] = number + i
                assert (pixels_of(bag) == image).all()

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))

        frame = frame_of(ctx, pattern(0, 2, 2))
        if (child := os.fork()) == 0:
            words = refusal(invert.apply_to_frame, ctx.gpu, frame)
            del invert
            os._exit("child of a fork" not in words)
        assert os.waitpid(child, 0)[1] == 0

        del invert  # the last one, so the device closes, and the layer would name whatever was left in it
        assert (pixels_of(compile(ctx, "return source;").apply_to_frame(ctx.gpu, frame)) == pattern(0, 2, 2)).all()
    """
    assert check(desk, body).count(path) == 2


def test_mistakes_are_named(desk):
    body = r"""
        def bad(glsl, **dials):
            return refusal(GlslPixelEffect.compile, ctx.gpu, effect_glsl=glsl, dials=dials)

        head = "vec4 effect(vec4 source, ivec2 at) {"
        assert bad(f"// tint\n{head}\n    return sorce * dials.gain;\n}}", gain="float") == (
            "RuntimeError: cannot compile the effect: line 3 of the GLSL: 'sorce' : undeclared identifier\n"
            "    return sorce * dials.gain;"
        )
        assert "line 1 of the GLSL: 'gian' : no such field" in bad(head + "return dials.gian; }", gain="vec4")
        for glsl in "", head + "return source;", "vec3 effect(vec4 source, ivec2 at) { return source.rgb; }":
            assert "must define `vec4 effect(vec4 source, ivec2 at)`" in bad(glsl), bad(glsl)
        fine = head + "return source; }"
        assert "line 1 of the GLSL: '#version'" in bad("#version 450\n" + fine)
        assert "Leave that line out" in bad("#version 450\n" + fine)
        assert "Pass values as dials" in bad("uniform float t;" + fine)
        assert "Pass values as dials" in bad("layout(binding = 5) uniform sampler2D other;" + fine)
        assert "uses `double`" in bad(head + "return vec4(double(source.r) * 0.3lf); }")
        for name in "input", "two words", "", "x;":
            assert f'a dial cannot be named "{name}"' in bad(fine, ok="int", **{name: "float"})
        assert "must be one of ['float', 'int', 'vec2', 'vec4'], not 'vec3'" in bad(fine, tint="vec3")
        assert "64 dials at most, not 65" in bad(fine, **{f"d{i}": "int" for i in range(65)})
        assert "must be the GLSL's text, not bytes" in bad(b"")
        assert "must be ctx.gpu, not Context" in refusal(GlslPixelEffect.compile, ctx, fine)

        effect, frame = compile(ctx, "return source;", gain="float", count="int", shift="vec2"), ctx.new_frame(2, 2)
        good = {"gain": 1, "count": 2, "shift": [3, 4]}
        for dials, words in [
            (None, "ValueError: every dial needs a value, and these have none: gain, count, shift"),
            (good | {"gian": 1}, "ValueError: the effect has no dial 'gian'. Its dials: gain, count, shift"),
            (good | {"gain": "1"}, "TypeError: the float dial 'gain' takes a number, not '1'"),
            (good | {"count": 1.5}, "TypeError: the int dial 'count' takes an int of 32 bits, not 1.5"),
            (good | {"count": 2**31}, "TypeError: the int dial 'count' takes an int of 32 bits, not 2147483648"),
            (good | {"shift": 3}, "TypeError: the vec2 dial 'shift' takes 2 numbers, not 3"),
            (good | {"shift": (1, 2, 3)}, "TypeError: the vec2 dial 'shift' takes 2 numbers, not (1, 2, 3)"),
            ([1, 2], "TypeError: dials must be a dict by name, not list"),
        ]:
            assert refusal(effect.apply_to_frame, ctx.gpu, frame, dials=dials) == words
        assert "a VideoFrame or a video bag, not NoneType" in refusal(effect.apply_to_frame, ctx.gpu, None, good)
        assert "1x300000 is too large" in refusal(effect.apply_to_frame, ctx.gpu, ctx.new_frame(1, 300_000), good)
        assert (pixels_of(effect.apply_to_frame(ctx.gpu, frame, good)) == 0).all()
    """
    check(desk, body)


def test_what_is_missing_is_named_with_its_package(desk):
    desk.env["VK_DRIVER_FILES"] = os.devnull
    body = """
        words = refusal(compile, ctx, INVERT)
        assert "no Vulkan device can run GPU effects" in words and "apt install mesa-vulkan-drivers" in words, words
        os.environ["PATH"] = os.getcwd()
        assert "glslc is not on the PATH. Run `sudo apt install glslc`" in refusal(compile, ctx, INVERT)
    """
    check(desk, body)


def test_frames_of_another_node_whose_slots_were_punched_unseen(desk):
    nodes = """
        @node(interval_ms=0)
        class Source:
            sent = 0

            @node.output()
            def out(self): ...

            def process(self, ctx):
                size = (2, 2) if self.sent // 10 % 2 else (161, 121)
                ctx.outputs.write("out", frame_of(ctx, pattern(self.sent, *size)).to_bag() | {"i": self.sent})
                self.sent += 1
                if self.sent == 50:
                    ctx.finish()

        @node
        class Inverter:
            @node.input(delivery_profile="lossless", capacity=1)
            def inp(self): ...

            @node.output()
            def out(self): ...

            def setup(self, ctx):
                self.effect = compile(ctx, INVERT)

            def process(self, ctx):
                if (bag := ctx.inputs.read("inp")) and bag["width"] > 2:
                    ctx.outputs.write("out", self.effect.apply_to_frame(ctx.gpu, bag) | {"i": bag["i"]})

        @node
        class Judge:
            @node.input(delivery_profile="lossless")
            def inp(self): ...

            def process(self, ctx):
                if bag := ctx.inputs.read("inp"):
                    assert (pixels_of(bag) == 255 - pattern(bag["i"], 161, 121)).all()
                    log.info("exact")
    """
    wiring = """
        inverter = b.add(Inverter)
        b.connect(b.add(Source).output("out"), inverter.input("inp"))
        b.connect(inverter.output("out"), b.add(Judge).input("inp"))
    """
    messages = messages_of(desk.run_to_end("gpu", wiring, HELPERS + textwrap.dedent(nodes), "--strict").records)
    assert messages.count("exact") == 30 and IMPORTED in messages


def test_a_gpu_that_refuses_memory_gets_copies_and_one_that_is_reset_restarts_its_node(desk):
    desk.env["LD_LIBRARY_PATH"] = str(BUILD / "tests/fakes/failing_vulkan")
    nodes = """
        @node(interval_ms=1)
        class Unlucky:
            def setup(self, ctx):
                self.effect, self.i = compile(ctx, INVERT), 0
                self.fates = ["", ""] if os.path.exists("ran") else ["", "import", "", "reset"]
                open("ran", "w").close()

            def process(self, ctx):
                os.environ["FAIL"] = self.fates[self.i]
                self.i += 1
                image = pattern(self.i, 100 * self.i, 30)
                assert (pixels_of(self.effect.apply_to_frame(ctx.gpu, frame_of(ctx, image))) == 255 - image).all()
                log.info("exact")
                if self.i == len(self.fates):
                    ctx.finish()
    """
    messages = messages_of(desk.run_to_end("gpu", "b.add(Unlucky)", HELPERS + textwrap.dedent(nodes)).records)
    refused = "frames are copied to the GPU and back: cannot import a frame: the driver refused (VkResult -1000072003)"
    story = [text for text in messages if text.startswith(("frames are", "exact"))]
    assert story == [IMPORTED, "exact", refused, "exact", "exact", IMPORTED, "exact", "exact"]
    assert any("the GPU was reset or removed" in text for text in messages)


def test_a_node_with_no_effect_loads_no_vulkan(desk):
    check(desk, 'assert ctx.gpu and "vulkan" not in open("/proc/self/maps").read().replace(os.getcwd(), "")')


def test_the_watcher_tints_its_image_during_motion(desk):
    desk.env.update(MOTION_TINT="1", MOTION_VIDEO="pattern")
    start(desk, "motion-watcher", *SMALL_PATTERN)
    desk.wait_flowing("motion_watcher", "displaywindow")  # the driver may take long over an effect's first frame

    def corners(*flags, channel="motion_watcher/motiontint/tinted_video"):
        paths = desk.call("exchange", "--channel", channel, *flags, "--out", "frames/").stdout.splitlines()
        return [numpy.asarray(Image.open(desk.folder / path))[0, 0].astype(int) for path in paths]

    assert len(corners("--count", 3, "--every", 30)) == 3
    (plain,) = corners(channel="motion_watcher/camera/video")
    share = 0.15 + 0.25 * ((1 - 1 / 160) ** 2 + (1 - 1 / 90) ** 2)  # in the middle of the corner's pixel
    tinted = plain + share * ((255, 0, 0, 255) - plain)

    def next_corner():
        """The tint fades in and out, so any frame lies between the two."""
        (corner,) = corners()
        strength = numpy.clip(numpy.linalg.lstsq((tinted - plain)[:, None], corner - plain, rcond=None)[0], 0, 1)
        assert abs(plain + strength * (tinted - plain) - corner).max() < 1.5
        return corner

    wait_for(lambda: abs(next_corner() - tinted).max() < 1.5, "a fully tinted frame")
    wait_for(lambda: (next_corner() == plain).all(), "a frame at rest")
    assert IMPORTED in messages_of(desk.records("motion_watcher"))
