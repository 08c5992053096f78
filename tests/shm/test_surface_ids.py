"""Text is never taken for a frame, and an ID names one frame for good."""

import msgpack
from mcap.reader import make_reader

from support.desk import wait_for

NODES = """
    @node(interval_ms=20)
    class Still:
        @node.output()
        def out(self): ...

        def process(self, ctx):
            if not hasattr(self, "frame"):
                self.frame = ctx.new_frame(8, 8)
                log.info("made", id=self.frame.surface_id)
            ctx.outputs.write("out", self.frame)

    @node(interval_ms=20)
    class Keypad:
        @node.output()
        def out(self): ...

        def process(self, ctx):
            ctx.outputs.write("out", {"typed": [f"{slot}#{n}" for slot in range(4) for n in range(4)]})
"""


def held_id(desk):
    desk.wait_running("still")
    return desk.wait_logged("still", "made")["attrs"]["id"]


def test_small_numbers_bring_no_pixels_into_a_recording(desk):
    desk.launch("still", "b.add(Still)\nb.add(Keypad)", NODES)
    held_id(desk)
    recorder = desk.background("record", "still/keypad/out", "--out", "keys.mcap")
    wait_for(lambda: "recording to" in recorder.transcript.read_text(), "the recording")
    desk.wait_flowing(f"record-{recorder.pid}", "recorder")
    recorder.terminate()
    recorder.wait(30)
    with (desk.folder / "keys.mcap").open("rb") as file:
        messages = {(channel.topic, message.data) for _, channel, message in make_reader(file).iter_messages()}
    typed = [f"{slot}#{n}" for slot in range(4) for n in range(4)]
    assert messages == {("still/keypad/out", msgpack.packb({"typed": typed}))}


def test_an_id_from_an_earlier_runtime_is_refused(desk):
    desk.call("run", "-d", cwd=desk.write_project("still", "b.add(Still)", NODES))
    old = held_id(desk)
    desk.call("exchange", old, "--out", "before/")
    desk.runtime.kill()
    desk.runtime.wait()
    desk.start_runtime()
    wait_for(lambda: desk.streams() == {"still": "kept"} and held_id(desk) != old, "the same slot's next frame")
    desk.call("exchange", held_id(desk), "--out", "after/")
    desk.refusal("exchange", old, "--out", "after/")
