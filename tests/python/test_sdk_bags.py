"""What Python nodes read and write: bags, timestamps and frames. The nodes check, and `--strict` fails on a raise."""

import textwrap

HELPERS = """
    import contextlib
    import numpy as np

    @contextlib.contextmanager
    def raises(kind, words):
        try:
            yield
        except kind as error:
            assert words in str(error), error
        else:
            raise AssertionError(f"no {kind.__name__} about {words}")

    class Once:
        @node.output()
        def out(self): ...
        def process(self, ctx):
            ctx.finish()
            self.send(ctx)
            log.info("passed")

    class AtEnd:
        @node.input(delivery_profile="ordered", capacity=64)
        def inp(self): ...
        def stop(self, ctx):
            self.check(ctx)
            log.info("passed")
"""
PAIR = 'b.connect(b.add(Writer).output("out"), b.add(Reader).input("inp"))'


def check(desk, nodes, wiring=PAIR, passes=2, flags=("--strict",)):
    done = desk.run_to_end("check", wiring, textwrap.dedent(HELPERS) + textwrap.dedent(nodes), *flags)
    assert sum(record["message"] == "passed" for record in done.records) == passes, done.stdout + done.stderr
    return done


def test_every_way_to_read(desk):
    nodes = """
        @node
        class Writer(Once):
            def send(self, ctx):
                with raises(ValueError, "out"):
                    ctx.outputs.write("oot", {})
                with raises(TypeError, "bag['when']"):
                    ctx.outputs.write("out", {"when": object()})
                with raises(TypeError, "timestamp_ns must be an int"):
                    ctx.outputs.write("out", {}, 1.5)
                with raises(TypeError, "needs the argument 'bag'"):
                    ctx.outputs.write("out")
                ctx.outputs.write("Out", {"grid": np.arange(6, dtype=">u2").reshape(2, 3)[:, ::2], "x": np.float32(2)})
                ctx.outputs.write(port="out", bag={}, timestamp_ns=np.int64(-5))
                for i in range(3):
                    ctx.outputs.write("out", {"i": i})

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                assert ctx.inputs.has_data("inp")
                with raises(ValueError, "inp"):
                    ctx.inputs.read("nip")
                with raises(TypeError, "into= takes"):
                    ctx.inputs.read("inp", into=int)
                bag = ctx.inputs.read("inp")
                assert (bag["grid"].dtype.str, bag["grid"].tolist(), bag["x"]) == (">u2", [[0, 2], [3, 5]], 2.0)
                assert ctx.inputs.read_with_timestamp("inp") == ({}, -5)
                assert ctx.inputs.read_from_inbound_link(port="inp") == ({"i": 0}, "writer/out")
                assert ctx.inputs.read_all("inp") == [{"i": 1}, {"i": 2}]
                assert ctx.inputs.read("inp") is None and ctx.inputs.read_all("inp") == []
                assert ctx.inputs.read_with_timestamp("inp") == ctx.inputs.read_from_inbound_link("inp") == (None, None)
                assert not ctx.inputs.has_data("inp") and ctx.inputs.dropped("inp") == 0
    """
    check(desk, nodes)


def test_fan_in_drops_and_refusals(desk):
    nodes = """
        @node
        class Writer(Once):
            def send(self, ctx):
                ctx.outputs.write("out", {"big": bytes(17 << 20)})
                for i in range(10):
                    ctx.outputs.write("out", {"i": i})

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                seen = {}
                while ctx.inputs.has_data("inp"):
                    bag, source = ctx.inputs.read_from_inbound_link("inp")
                    seen.setdefault(source, []).append(bag["i"])
                assert seen == {"writer/out": list(range(10)), "writer-2/out": [7, 8, 9], "writer-3/out": [9]}, seen
                assert ctx.inputs.dropped("inp") == 7 + 9
    """
    wiring = """
        inp = b.add(Reader).input("inp")
        b.connect(b.add(Writer).output("out"), inp)
        b.connect(b.add(Writer).output("out"), inp, capacity=3)
        b.connect(b.add(Writer).output("out"), inp, delivery_profile="newest")
    """
    done = check(desk, nodes, wiring, passes=4, flags=())
    assert sum("16 MiB" in record["message"] for record in done.records) == 3


def test_into_builds_each_kind_of_class(desk):
    nodes = """
        from dataclasses import dataclass, field
        from typing import TypedDict
        import pydantic

        @dataclass
        class Box:
            corner: tuple[int, int]

        @dataclass
        class Found:
            boxes: "list[Box]"
            frame: VideoFrame | None
            notes: list = field(default_factory=list)

        class Scored(TypedDict):
            score: float

        class Model(pydantic.BaseModel, extra="forbid"):
            score: float

        class Custom:
            @classmethod
            def from_bag(cls, bag):
                return sorted(bag)

        @node
        class Writer(Once):
            def send(self, ctx):
                bag = {"boxes": [{"corner": (1, 2), "more": 0}], "score": 0.5, "frame": ctx.new_frame(3, 2)}
                for _ in range(5):
                    ctx.outputs.write("out", bag)

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                found = ctx.inputs.read("inp", into=Found)
                assert (found.boxes, found.notes, found.frame.width) == ([Box((1, 2))], [], 3)
                assert ctx.inputs.read_with_timestamp("inp", into=Scored)[0] == {"score": 0.5}
                assert ctx.inputs.read_from_inbound_link("inp", into=Model)[0] == Model(score=0.5)
                with raises(ValueError, "'corner' is missing"):
                    ctx.inputs.read("inp", into=Box)
                assert ctx.inputs.read_all("inp", into=Custom) == [["boxes", "frame", "score"]]
    """
    check(desk, nodes)


def test_capture_time_carries_through_a_chain(desk):
    nodes = """
        @node
        class Writer(Once):
            def send(self, ctx):
                ctx.outputs.write("out", {"n": 1}, timestamp_ns=1234)

        @node
        class Middle(Forward):
            def process(self, ctx):
                if ctx.inputs.read("inp") is None:
                    return
                ctx.outputs.write("out", {})
                ctx.outputs.write("out", ctx.new_frame(1, 1))
                ctx.outputs.write("out", ctx.new_frame(1, 1, timestamp_ns=77).to_bag())
                ctx.outputs.write("out", VideoFrame.from_bag(ctx.new_frame(1, 1).to_bag() | {"timestamp_ns": 88}))
                ctx.outputs.write("out", ctx.new_frame(1, 1), 99)
            def stop(self, ctx):
                ctx.outputs.write("out", {"before": ctx.time})

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                stamps = [ctx.inputs.read_with_timestamp("inp")[1] for _ in range(5)]
                assert stamps == [1234, 1234, 77, 88, 99], stamps
                bag, stamp = ctx.inputs.read_with_timestamp("inp")
                assert bag["before"] <= stamp <= ctx.time
    """
    wiring = """
        middle = b.add(Middle)
        b.connect(b.add(Writer).output("out"), middle.input("inp"))
        b.connect(middle.output("out"), b.add(Reader).input("inp"))
    """
    check(desk, nodes, wiring)


def test_frames_are_exact_and_writable_until_sent(desk):
    nodes = """
        COLOR = {"primaries": "bt709", "transfer": "bt709", "matrix": "bt709", "range": "full"}

        @node
        class Writer(Once):
            def send(self, ctx):
                for size in [(0, 4), (4, -1), (2**20, 2**20)]:
                    with raises(ValueError, "cannot make a frame"):
                        ctx.new_frame(*size)
                frame = ctx.new_frame(641, 481, 42)
                with frame.cpu() as pixels:
                    assert (pixels.shape, pixels.dtype, pixels.any()) == ((481, 641, 4), np.uint8, False)
                    pixels[:] = pattern(1, 641, 481)
                ctx.outputs.write("out", frame.to_bag() | {"color_info": COLOR, "extra": 1})
                with raises(ValueError, "read-only"):
                    pixels[0, 0] = 0
                with frame.cpu() as pixels:
                    assert not pixels.flags.writeable

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                frame = ctx.inputs.read("inp", into=VideoFrame)
                expected = pattern(1, 641, 481)
                bag = {"surface_id": frame.surface_id, "width": 641, "height": 481, "timestamp_ns": 42}
                assert frame.to_bag() == bag | {"format": "rgba", "color_info": COLOR}
                with frame.cpu() as pixels:
                    assert (pixels == expected).all() and not pixels.flags.writeable
                    with raises(ValueError, "WRITEABLE"):
                        pixels.flags.writeable = True
                shared = np.from_dlpack(frame)
                assert np.shares_memory(shared, pixels) and not shared.flags.writeable
                assert "dltensor" in repr(frame.__dlpack__()) and bytes(frame) == expected.tobytes()

                copy = ctx.copy_frame(frame)
                assert (copy.timestamp_ns, copy.color_info) == (42, COLOR) and copy.surface_id != frame.surface_id
                with copy.cpu() as canvas:
                    assert (canvas == expected).all()
                    canvas[:] = 0
                assert (pixels == expected).all()

                with raises(ValueError, "['mask']"):
                    VideoFrame.from_bag({"mask": frame.surface_id})
                with raises(RuntimeError, "unknown"):
                    VideoFrame.from_bag({"surface_id": "999999#1"})
                with raises(TypeError, "ctx.new_frame"):
                    VideoFrame()
    """
    check(desk, nodes)


def test_a_frame_lives_as_long_as_anything_made_from_it(desk):
    nodes = """
        @node
        class Writer(Once):
            index = 0
            def process(self, ctx):
                frame = ctx.new_frame(8, 8)
                with frame.cpu() as pixels:
                    assert not pixels.any()  # though the memory is reused
                    pixels[:] = pattern(self.index, 8, 8)
                bag = frame.to_bag()
                del frame, pixels
                ctx.new_frame(8, 8)
                ctx.outputs.write("out", {"deep": [bag]})
                self.index += 1
                if self.index == 200:
                    ctx.finish()

        @node
        class Reader(AtEnd):
            def setup(self, ctx):
                self.kept = []
            def process(self, ctx):
                bag = ctx.inputs.read("inp")["deep"][0]
                frame = VideoFrame.from_bag(bag)
                with frame.cpu() as pixels:
                    self.kept.append([frame, pixels[2:], np.from_dlpack(frame), bag, None][min(len(self.kept), 4)])
            def check(self, ctx):
                frame, part, tensor, bag = self.kept[:4]
                assert len(self.kept) == 200 and bytes(frame) == pattern(0, 8, 8).tobytes()
                assert (part == pattern(1, 8, 8)[2:]).all() and (tensor == pattern(2, 8, 8)).all()
                with raises(RuntimeError, "recycled"):
                    VideoFrame.from_bag(bag)
    """
    check(desk, nodes, PAIR.replace('"inp")', '"inp"), delivery_profile="lossless", capacity=2'), passes=1)


def test_only_frames_that_are_really_kept_count_to_the_limit(desk):
    nodes = """
        import gc

        @node(execution="manual")
        class Hoarder:
            def start(self, ctx):
                kept = []
                with raises(RuntimeError, "256"):
                    while len(kept) < 300:
                        kept.append(ctx.new_frame(2, 2))
                assert len(kept) == 256
                gc.disable()
                kept.append(kept)
                del kept
                ctx.new_frame(2, 2)
                assert not gc.isenabled()

                gc.enable()
                gc.set_threshold(10**6)
                for _ in range(100):  # well under the limit, and under the earlier peak
                    cycle = [ctx.new_frame(2, 2)]
                    cycle.append(cycle)
                assert sum(type(item) is VideoFrame for item in gc.get_objects()) < 70
                log.info("passed")
                ctx.finish()

        @node
        class Litterer:
            calls = 0
            def process(self, ctx):
                gc.set_threshold(10**6)
                cycle = [ctx.new_frame(2, 2)]
                cycle.append(cycle)
                self.calls += 1
                if self.calls == 600:
                    log.info("passed")
                    ctx.finish()
    """
    check(desk, nodes, "b.add(Hoarder); b.add(Litterer)")


def test_read_all_loses_no_good_bag_to_a_bad_one(desk):
    nodes = """
        class Even:
            @classmethod
            def from_bag(cls, bag):
                if bag["i"] % 2:
                    raise ValueError(f"odd {bag['i']}")
                return bag["i"]

        @node
        class Writer(Once):
            def send(self, ctx):
                for i in 0, 2, 3, 5, 6, 7:
                    ctx.outputs.write("out", {"i": i})
                open("sent", "w").close()

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                assert ctx.inputs.read_all("inp", into=Even) == [0, 2]
                with raises(ValueError, "odd 3"):
                    ctx.inputs.read("inp")
                with raises(ValueError, "odd 5"):
                    ctx.inputs.read_all("inp", into=Even)
                assert ctx.inputs.read_all("inp", into=Even) == [6] and ctx.inputs.has_data("inp")

        @node
        class Eager(AtEnd):
            seen = []
            def process(self, ctx):
                while not os.path.exists("sent"):
                    time.sleep(0.01)
                self.seen += ctx.inputs.read_all("inp", into=Even)
            def check(self, ctx):
                assert self.seen == [0, 2, 6]
    """
    wiring = """
        out = b.add(Writer).output("out")
        for cls in Reader, Eager: b.connect(out, b.add(cls).input("inp"))
    """
    done = check(desk, nodes, wiring, passes=3, flags=())
    for node, words in ("reader", "odd 7"), ("eager", "odd 3"):
        assert any(r.get("node") == node and r["level"] == "error" and words in r["message"] for r in done.records)


def test_a_frame_and_its_bag_travel_alike(desk):
    nodes = """
        import types

        class Mine(VideoFrame): ...

        @node
        class Writer(Once):
            def send(self, ctx):
                bag = ctx.new_frame(3, 2, 5).to_bag() | {"timestamp_ns": 88, "color_info": {"range": "full"}}
                frame = VideoFrame.from_bag(bag)
                for form in [frame, bag, types.MappingProxyType(bag), bag | {"timestamp_ns": np.int64(88)}] * 2:
                    ctx.outputs.write("out", form)
                for odd in {"timestamp_ns": None, "color_info": None}, {"timestamp_ns": 1.5}, {"surface_id": [1]}:
                    ctx.outputs.write("out", bag | odd)
                ctx.outputs.write("out", {"timestamp_ns": 88})

        @node
        class Reader(AtEnd):
            def check(self, ctx):
                bag, stamp = ctx.inputs.read_with_timestamp("inp")
                assert (stamp, bag["width"], bag["height"], bag["color_info"]) == (88, 3, 2, {"range": "full"})
                for _ in range(3):
                    assert ctx.inputs.read_with_timestamp("inp") == (bag, 88)
                for cls in VideoFrame, VideoFrame, Mine, VideoFrame:
                    frame = ctx.inputs.read("inp", into=cls)
                    assert type(frame) is cls and frame.to_bag() == bag
                frame, stamp = ctx.inputs.read_with_timestamp("inp", into=VideoFrame)
                assert (stamp, frame.timestamp_ns, frame.color_info) == (5, 5, None)
                with raises(TypeError, "timestamp_ns must be an int"):
                    ctx.inputs.read("inp", into=VideoFrame)
                with raises(ValueError, "names no frame"):
                    ctx.inputs.read("inp", into=VideoFrame)
                assert ctx.inputs.read_with_timestamp("inp")[1] != 88
    """
    check(desk, nodes)
